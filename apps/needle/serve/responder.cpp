#include "serve/responder.h"

#include <utility>

#include <spdlog/spdlog.h>

#include "needle/api/envelope.h"
#include "needle/api/openai.h"

namespace needle::cli::serve {

HttpError HttpError::of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const HttpError& error) {
    return error;
  } catch (const api::FieldError& error) {
    return {400, error.code, error.what(), error.path};
  } catch (const std::bad_alloc&) {
    return {503, "overloaded", "the server is out of memory; try again"};
  } catch (const Error& error) {
    return of(failure_of(error), error.what());
  } catch (const std::exception& error) {
    spdlog::error("a request failed: {}", error.what());
    return {500, "internal_error", error.what()};
  }
}

Json HttpError::in_openai_shape() const {
  return Json::Object{
      {"error", Json::Object{{"message", what()},
                             {"type", status >= 500 ? "server_error" : "invalid_request_error"},
                             {"param", param.empty() ? Json() : Json(param)},
                             {"code", code}}}};
}

HttpError HttpError::of(Failure failure, const std::string& message) {
  HttpError error(400, "bad_request", message);
  if (failure == Failure::context_overflow) error.code = "context_length_exceeded";
  if (failure == Failure::bad_model) error = {500, "bad_model", message};
  // Not a 5xx, which clients retry: they would get the same again.
  if (failure == Failure::malformed) error = {422, "malformed", message};
  error.failure = failure;
  return error;
}

Json HttpError::as_envelope() const {
  return api::envelope_of({.failure = failure, .error = what()});
}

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
  if (is_streaming_) return send_events(api::event_of(error.in_openai_shape()), true);
  if (error.status == 503) exchange_->set_header("Retry-After", "1");
  const bool is_openai = exchange_->path().starts_with("/v1/");
  send(is_openai ? error.in_openai_shape() : error.as_envelope(), error.status);
}

}  // namespace needle::cli::serve
