// Compiled once for each generation. It checks arguments, takes the lock and stops exceptions.
#include "needle/needle.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <new>

#include "needle/formats/text/unicode.h"
#include "needle/kernels/processors.h"
#include "session.h"

namespace {

using needle::fail;
using needle::c_interface::Session;

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 2048> last_error;

// As much as fits, in whole characters.
void copy_message(std::string_view message, std::span<char> out) noexcept {
  if (out.empty()) return;
  if (message.size() >= out.size())
    message = message.substr(0, needle::valid_utf8_length(message.substr(0, out.size() - 1)));
  *std::ranges::copy(message, out.begin()).out = '\0';
}

std::mutex session_mutex;

// A child of fork() has only the forking thread, so a call in progress on another would leave it a
// half-changed session and a mutex that nobody unlocks. Hence fork() waits for that call to end.
[[maybe_unused]] const bool kLocksAcrossFork = needle::kernels::on_fork(
    [] { session_mutex.lock(); }, [] { session_mutex.unlock(); }, [] { session_mutex.unlock(); });

// It is never destroyed, as another thread may be inside a call while the process exits.
Session& shared_session() {
  static auto* const instance = new Session(NEEDLE_GENERATION);
  return *instance;
}

template <typename Body>
int guarded(Body body) noexcept {
  last_error.front() = '\0';
  try {
    const std::lock_guard lock(session_mutex);
    return static_cast<int>(body(shared_session()));
  } catch (const std::bad_alloc&) {
    copy_message("out of memory", last_error);
  } catch (const std::exception& error) {
    copy_message(error.what(), last_error);
  } catch (...) {
    copy_message("an unknown failure", last_error);
  }
  return -1;
}

void expect_text(const char* input, const float* pcm, int samples) {
  if (pcm != nullptr || samples != 0)
    fail(
        "speech is not supported; pass NULL and 0 for pcm and samples, as cactus-needle does from "
        "3.1");
  if (input == nullptr) fail("input is NULL; expected text");
}

std::span<char> buffer_at(char* out, int capacity) {
  return {out, static_cast<std::size_t>(out != nullptr ? std::max(capacity, 0) : 0)};
}

int refuse(std::string_view why, char* out, int capacity) noexcept {
  copy_message(why, last_error);
  copy_message(why, buffer_at(out, capacity));
  return -1;
}

[[maybe_unused]] int refuse_speech(char* out, int capacity) noexcept {
  return refuse("speech is not supported; transcribe with another engine, and pass its text", out,
                capacity);
}

int complete(const char* input, const float* pcm, int samples, int max_new_tokens, char* out,
             int capacity) noexcept {
  // cactus-needle 3.0 passes four arguments: its token budget arrives as `pcm`, and `out` is junk.
  constexpr std::uintptr_t kLowestAddress = 65536;
  const bool has_other_signature =
      pcm != nullptr && reinterpret_cast<std::uintptr_t>(pcm) < kLowestAddress;
  const std::span<char> buffer = buffer_at(has_other_signature ? nullptr : out, capacity);
  const int result = guarded([&](Session& session) {
    expect_text(input, pcm, samples);
    if (max_new_tokens < 1) fail("max_new_tokens is {}; expected 1 or more", max_new_tokens);
    return session.complete(input, max_new_tokens, buffer);
  });
  if (result < 0) copy_message(last_error.data(), buffer);
  return result;
}

}  // namespace

int needle_load(const unsigned char* cact, unsigned long long size) {
  return guarded([&](Session& session) {
    if (cact == nullptr) fail("cact is NULL; expected the bytes of an archive");
    session.load({cact, static_cast<std::size_t>(size)});
    return 0;
  });
}

int needle_init(const char* system, const char* tools_json, const char* index_path) {
  return guarded([&](Session& session) {
    std::optional<std::string_view> tools;
    if (tools_json != nullptr && *tools_json != '\0') tools = tools_json;
    return session.init(system != nullptr ? system : "", tools,
                        index_path != nullptr ? index_path : "");
  });
}

#if NEEDLE_GENERATION == 2
int needle_complete(const char* input, int max_new_tokens, char* out, int capacity) {
  return complete(input, nullptr, 0, max_new_tokens, out, capacity);
}
#else
int needle_complete(const char* input, const float* pcm, int samples, int max_new_tokens, char* out,
                    int capacity) {
  return complete(input, pcm, samples, max_new_tokens, out, capacity);
}

int needle_embed(const char* input, const float* pcm, int samples, float* out, int capacity) {
  return guarded([&](Session& session) {
    expect_text(out != nullptr ? input : "", pcm, samples);
    return session.embed(input, out, std::max(capacity, 0));
  });
}

int needle_transcribe(const float* /*pcm*/, int /*samples*/, const char* /*language*/,
                      const char* /*keywords*/, int /*word_timestamps*/, char* out, int capacity) {
  return refuse_speech(out, capacity);
}

int needle_stream_transcribe_process(const float* /*pcm*/, int /*samples*/,
                                     const char* /*language*/, const char* /*keywords*/, char* out,
                                     int capacity) {
  return refuse_speech(out, capacity);
}

int needle_stream_transcribe_stop(char* out, int capacity) { return refuse_speech(out, capacity); }

int cactus_load(const unsigned char* cact, unsigned long long size) {
  return needle_load(cact, size);
}

int cactus_init(const char* system, const char* tools_json, const char* index_path) {
  return needle_init(system, tools_json, index_path);
}

int cactus_complete(const char* input, const float* pcm, int samples, int max_new_tokens, char* out,
                    int capacity) {
  return complete(input, pcm, samples, max_new_tokens, out, capacity);
}

int cactus_embed(const char* input, const float* pcm, int samples, float* out, int capacity) {
  return needle_embed(input, pcm, samples, out, capacity);
}

void cactus_reset(void) { needle_reset(); }

const char* cactus_last_error(void) { return last_error.data(); }

int cactus_models(void) {
  return guarded([](const Session& session) { return session.has_model() ? 1 : 0; });
}

void cactus_set_threads(int threads) {
  guarded([threads](Session& session) {
    session.set_threads(std::max(threads, 0));
    return 0;
  });
}

void cactus_set_audio(const char* /*language*/, const char* /*keywords*/, int /*word_timestamps*/) {
}

int cactus_transcribe(const float* /*pcm*/, int /*samples*/, const char* /*language*/,
                      const char* /*keywords*/, int /*word_timestamps*/, char* out, int capacity) {
  return refuse_speech(out, capacity);
}

int cactus_stream_transcribe_process(const float* /*pcm*/, int /*samples*/,
                                     const char* /*language*/, const char* /*keywords*/, char* out,
                                     int capacity) {
  return refuse_speech(out, capacity);
}

int cactus_stream_transcribe_stop(char* out, int capacity) { return refuse_speech(out, capacity); }

int cactus_describe(const char* /*rgb*/, int /*width*/, int /*height*/, const char*, const char*,
                    const char*, char* out, int capacity) {
  return refuse(
      "vision is not supported; describe the image with another engine, and pass its text", out,
      capacity);
}
#endif

void needle_reset(void) {
  guarded([](Session& session) {
    session.reset();
    return 0;
  });
}

const char* needle_last_error(void) { return last_error.data(); }
