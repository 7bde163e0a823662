#pragma once

#include <atomic>
#include <charconv>
#include <memory>
#include <string>

#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include "serve/http/connection.h"

namespace needle::http {

// Turns a response into bytes, and hands them to the connection's thread.
class ClientExchange final : public Exchange, public std::enable_shared_from_this<ClientExchange> {
 public:
  using Head = boost::beast::http::request_header<>;

  ClientExchange(ConnectionPool& pool, std::weak_ptr<Connection> connection, Head head)
      : pool_(pool),
        connection_(std::move(connection)),
        head_(std::move(head)),
        path_(path_in(view(head_.target()))) {}

  // The connection may carry another request only once this one has been read to its end.
  void allow_keep_alive() { keeps_alive_ = true; }
  void abandon() { client_has_left_ = true; }

  std::string_view method() const override { return view(head_.method_string()); }
  std::string_view path() const override { return path_; }
  bool client_has_left() const override { return client_has_left_; }

  std::optional<std::string_view> header(const char* name) const override {
    const auto found = head_.find(name);
    return found != head_.end() ? std::optional(view(found->value())) : std::nullopt;
  }

  void set_header(const char* name, std::string_view value) override {
    headers_ += fmt::format("{}: {}\r\n", name, value);
  }

  void respond(int status, std::string json) override {
    if (!json.empty()) {
      set_header("Content-Type", "application/json");
      set_header("Content-Length", std::to_string(json.size()));
    }
    send(response_head(status) + (method() == "HEAD" ? "" : std::move(json)), true);
  }

  void send_events(std::string_view events, bool is_last) override {
    // HTTP/1.0 has no chunks, so there the stream ends with the connection.
    const bool is_chunked = head_.version() >= 11;
    std::string bytes;
    if (!std::exchange(is_streaming_, true)) {
      set_header("Content-Type", "text/event-stream");
      set_header("Cache-Control", "no-cache");
      if (is_chunked) set_header("Transfer-Encoding", "chunked");
      keeps_alive_ = keeps_alive_ && is_chunked;
      bytes = response_head(200);
    }
    if (!events.empty())
      bytes += is_chunked ? fmt::format("{:x}\r\n{}\r\n", events.size(), events) : events;
    if (is_last && is_chunked) bytes += "0\r\n\r\n";
    send(std::move(bytes), is_last);
  }

 private:
  static std::string_view view(boost::beast::string_view text) {
    return {text.data(), text.size()};
  }

  static std::string path_in(std::string_view target) {
    target = target.substr(0, target.find('?'));
    // As to a proxy, a client may name the scheme and the host too.
    if (constexpr std::string_view kScheme = "http://"; target.starts_with(kScheme))
      target.remove_prefix(std::min(target.find('/', kScheme.size()), target.size()));
    std::string path;
    for (std::size_t i = 0; i < target.size(); ++i) {
      unsigned char byte = 0;
      const char* digits = target.data() + i + 1;
      const bool is_escape = target[i] == '%' && i + 2 < target.size() &&
                             std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
      path += is_escape ? static_cast<char>(byte) : target[i];
      i += is_escape ? 2 : 0;
    }
    return path;
  }

  std::string response_head(int status) const {
    namespace beast_http = boost::beast::http;
    return fmt::format("HTTP/1.1 {} {}\r\n{}Connection: {}\r\n\r\n", status,
                       view(beast_http::obsolete_reason(beast_http::int_to_status(status))),
                       headers_, keeps_alive_ && !pool_.is_stopping ? "keep-alive" : "close");
  }

  void send(std::string bytes, bool is_last) {
    if (std::exchange(has_ended_, has_ended_ || is_last)) return;
    asio::post(pool_.io, [self = shared_from_this(), bytes = std::move(bytes), is_last,
                          keeps_alive = keeps_alive_] {
      if (const std::shared_ptr<Connection> connection = self->connection_.lock())
        connection->write(bytes, is_last, keeps_alive);
    });
  }

  ConnectionPool& pool_;
  std::weak_ptr<Connection> connection_;
  Head head_;
  std::string path_;
  std::atomic<bool> client_has_left_ = false;

  std::string headers_;
  bool keeps_alive_ = false;
  bool is_streaming_ = false;
  bool has_ended_ = false;
};

}  // namespace needle::http
