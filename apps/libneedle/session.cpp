#include "session.h"

#include <cstdlib>
#include <cstring>

#include "needle/chat/model_store.h"

namespace needle::c_interface {
namespace {

Archive open_pulled(int generation) {
  const std::optional<std::filesystem::path> path = pulled_archive(generation);
  if (!path)
    fail(
        "no model; call needle_load, name an archive in NEEDLE_MODEL, or run `needle pull "
        "needle{}`",
        generation);
  return Archive::open(*path);
}

Archive default_archive(int generation) {
  const char* variable = std::getenv("NEEDLE_MODEL");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name.empty()) return open_pulled(generation);
  if (name == "needle2" || name == "needle3") return open_pulled(name.back() - '0');
  if (name == "demo" || name == "-")
    fail("NEEDLE_MODEL: found '{}', which only the needle program takes; expected an archive",
         name);
  return within("NEEDLE_MODEL", [&] { return Archive::open(name); });
}

// The vendor's engine may have left a file at the path. It stays, and the folder goes beside it.
std::optional<std::filesystem::path> cache_folder(std::string_view index_path) {
  if (index_path.empty()) return std::nullopt;
  std::filesystem::path folder = index_path;
  std::error_code absent;
  if (std::filesystem::is_regular_file(folder, absent)) folder += ".d";
  return folder;
}

}  // namespace

void Session::load(ByteSpan archive) {
  auto loaded =
      std::make_unique<Engine>(Archive::parse(Blob::owning({archive.begin(), archive.end()})));
  undelivered_.reset();
  conversation_.reset();
  engine_ = std::move(loaded);
}

Engine& Session::engine() {
  if (!engine_) engine_ = std::make_unique<Engine>(default_archive(generation_));
  return *engine_;
}

std::size_t Session::init(std::string system, std::optional<std::string_view> tools,
                          std::string_view index_path) {
  const Archive& archive = engine().model().model().archive();
  auto toolbox = within(tools ? "tools_json" : "the archive's stored tools", [&] {
    return std::make_shared<Toolbox>(parse_tools(tools.value_or(archive.tools().value_or("[]"))));
  });

  // An engine keeps the cache that it was made with.
  std::unique_ptr<Engine> other;
  if (const auto folder = cache_folder(index_path); folder != engine_->options().prefix_cache)
    other = std::make_unique<Engine>(archive, EngineOptions{.prefix_cache = folder});
  auto started = std::make_unique<Conversation>(other ? *other : *engine_, std::move(toolbox),
                                                std::move(system));
  const std::size_t prefix_length = started->warm_up();

  undelivered_.reset();
  conversation_ = std::move(started);
  if (other) engine_ = std::move(other);
  return prefix_length;
}

std::size_t Session::complete(std::string_view input, std::size_t max_new_tokens,
                              std::span<char> out) {
  if (!conversation_) fail("there is no conversation; call needle_init first");
  if (undelivered_ &&
      (undelivered_->input != input || undelivered_->max_new_tokens != max_new_tokens)) {
    if (undelivered_->is_in_history) conversation_->forget_last_turn();
    undelivered_.reset();
  }
  if (!undelivered_) {
    const Reply reply = conversation_->ask(input, {.max_new_tokens = max_new_tokens});
    undelivered_ = {std::string(input), max_new_tokens, reply.envelope().dump(),
                    reply.token_ids.size(), !reply.was_refused()};
  }

  const std::size_t needed = undelivered_->envelope.size() + 1;
  if (needed > out.size())
    fail("the envelope needs {} bytes, and the buffer has {}; call again with a larger one", needed,
         out.size());
  std::memcpy(out.data(), undelivered_->envelope.c_str(), needed);
  const std::size_t new_tokens = undelivered_->new_tokens;
  undelivered_.reset();
  return new_tokens;
}

void Session::reset() {
  undelivered_.reset();
  if (conversation_) conversation_->reset();
}

}  // namespace needle::c_interface
