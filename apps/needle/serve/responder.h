#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/reply.h"
#include "serve/http/server.h"

namespace needle::cli::serve {

// A request's failure, with its status.
struct HttpError : std::runtime_error {
  HttpError(int http_status, const char* error_code, const std::string& message,
            std::string field = {})
      : std::runtime_error(message),
        status(http_status),
        code(error_code),
        param(std::move(field)) {}

  static HttpError of(const std::exception_ptr& exception);
  static HttpError of(Failure failure, const std::string& message);

  Json in_openai_shape() const;
  Json as_envelope() const;

  int status;
  const char* code;
  Failure failure = Failure::bad_request;
  std::string param;  // the field of the body that is at fault, if one is
};

// How a route answers one request. It passes from thread to thread, and one uses it at a time.
// Whatever comes after the end of the response is dropped.
class Responder {
 public:
  explicit Responder(std::shared_ptr<http::Exchange> exchange) : exchange_(std::move(exchange)) {}
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  ~Responder() { leave_queue(); }

  // Counts the request in `queued` until its response ends. With `most` there already, it is a 503.
  void join_queue(std::atomic<std::size_t>& queued, std::size_t most);

  bool client_has_left() const { return exchange_->client_has_left(); }

  // For what is wrong with the request, and does not stop it.
  void warn(std::string text) { warnings_.push_back(std::move(text)); }
  void warn_of_unread(const std::vector<std::string>& keys);
  const std::vector<std::string>& warnings() const { return warnings_; }

  void send(const Json& body, int status = 200);
  void send_events(std::string_view events, bool is_last = false);

  // In the shape of the route's errors, or as an event if a stream has begun.
  void fail(const HttpError& error);

  // Calls body(), and fails with whatever that throws.
  template <typename Body>
  void attempt(Body body) {
    try {
      body();
    } catch (...) {
      fail_with_current_exception();
    }
  }

 private:
  void fail_with_current_exception() noexcept;
  bool end(int status);
  void leave_queue();

  std::shared_ptr<http::Exchange> exchange_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<std::size_t>* queued_ = nullptr;
  std::vector<std::string> warnings_;
  bool is_streaming_ = false;
  bool has_ended_ = false;
};

using Respond = std::shared_ptr<Responder>;

}  // namespace needle::cli::serve
