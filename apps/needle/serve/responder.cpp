#include "serve/responder.h"

#include <utility>

#include <spdlog/spdlog.h>

#include "needle/chat/reply.h"

namespace needle::cli::serve {

void Responder::join_queue(std::atomic<std::size_t>& queued, std::size_t most) {
  queued_ = &queued;
  if (queued++ >= most)
    throw HttpError(503, "overloaded",
                    fmt::format("the queue is full, at its --max-queue of {}; try again", most));
}

void Responder::leave_queue() {
  if (queued_ != nullptr) --*std::exchange(queued_, nullptr);
}

// It leaves the queue first, so that the client's next request finds the place free.
bool Responder::end(int status) {
  if (std::exchange(has_ended_, true)) return false;
  leave_queue();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start_;
  spdlog::debug("{} {:.200}: {} in {:.1f} ms", exchange_->method(), exchange_->path(), status,
                time.count());
  return true;
}

void Responder::warn_of_unread(const std::vector<std::string>& keys) {
  if (keys.empty()) return;
  constexpr std::size_t kMostNamed = 32;
  const Json::Array named(keys.begin(),
                          keys.begin() + std::min(std::ssize(keys), std::ptrdiff_t{kMostNamed}));
  warn(fmt::format(
      "these keys have no effect: {}{}", Json(named).dump(),
      keys.size() > kMostNamed ? fmt::format(", and {} more", keys.size() - kMostNamed) : ""));
}

void Responder::send(const Json& body, int status) {
  std::string text = body.dump();
  if (end(status)) exchange_->respond(status, std::move(text));
}

void Responder::send_events(std::string_view events, bool is_last) {
  if (is_last ? !end(200) : has_ended_ || events.empty()) return;
  is_streaming_ = true;
  exchange_->send_events(events, is_last);
}

void Responder::fail_with_current_exception() noexcept {
  try {
    fail(HttpError::of(std::current_exception()));
  } catch (...) {
    // Ignored: there is no memory even for the error. The server closes a connection that nobody
    // answers.
  }
}

void Responder::fail(const HttpError& error) {
  if (has_ended_) return;
  spdlog::debug("{:.200}: {}", exchange_->path(), error.what());
  if (is_streaming_) return send_events(event_of(error.in_openai_shape()), true);
  if (error.status == 503) exchange_->set_header("Retry-After", "1");
  const bool is_openai = exchange_->path().starts_with("/v1/");
  send(is_openai ? error.in_openai_shape() : Reply::refusal(Error(error.what())).envelope(),
       error.status);
}

}  // namespace needle::cli::serve
