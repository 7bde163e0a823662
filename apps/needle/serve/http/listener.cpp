// cpp-httplib binds, parses requests and writes responses. The connections are ours, because its
// own loop keeps a pooled thread for each idle one, and in some versions reads a refused request's
// body as the next request.
#include <charconv>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <httplib.h>

#include "serve/http/acceptor.h"
#include "serve/http/interface.h"

namespace needle::http {
namespace {

// The virtual functions of httplib::Stream differ between versions. These are all of them, so none
// of those that come and go can be marked as overriding.
#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Winconsistent-missing-override"
#endif
// NOLINTBEGIN(modernize-use-override)
class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  ssize_t read(char* data, std::size_t size) override { return connection_.read(data, size); }
  ssize_t write(const char* data, std::size_t size) override {
    return connection_.write(data, size);
  }
  socket_t socket() const override { return connection_.socket(); }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}

  // read() and write() do their own waiting.
  bool is_readable() const override { return true; }
  [[maybe_unused]] bool is_writable() const { return true; }
  [[maybe_unused]] bool wait_readable() const { return true; }
  [[maybe_unused]] bool wait_writable() const { return true; }
  [[maybe_unused]] time_t duration() const { return 0; }

 private:
  Connection& connection_;
};
// NOLINTEND(modernize-use-override)
#pragma GCC diagnostic pop

// The request that this thread is serving. httplib's callbacks have no argument to carry it in.
struct Current {
  Connection& connection;
  std::string path;
  bool was_read_whole = false;
};
thread_local Current* current = nullptr;

class HttplibExchange final : public Exchange {
 public:
  HttplibExchange(const httplib::Request& request, httplib::Response& response)
      : request_(request), response_(response) {}

  std::string_view method() const noexcept override { return request_.method; }
  std::string_view path() const noexcept override { return current->path; }
  bool client_has_left() const noexcept override { return current->connection.client_has_left(); }

  std::optional<std::string_view> header(const char* name) const noexcept override {
    const auto found = request_.headers.find(name);
    if (found == request_.headers.end()) return std::nullopt;
    return found->second;
  }

  void set_header(const char* name, const char* value) noexcept override {
    response_.set_header(name, value);
  }

  void respond(int status, std::string_view json) noexcept override {
    response_.status = status;
    response_.set_content(json.data(), json.size(), "application/json");
  }

  void respond(EventSource* owned) noexcept override {
    response_.status = 200;
    response_.set_header("Cache-Control", "no-cache");
    response_.set_chunked_content_provider(
        "text/event-stream", [source = std::shared_ptr<EventSource>(owned)](
                                 std::size_t /*offset*/, httplib::DataSink& sink) {
          while (const std::optional<std::string_view> bytes = source->next())
            if (bytes->empty() ? current->connection.client_has_left()
                               : !sink.write(bytes->data(), bytes->size()))
              return false;
          sink.done();
          return true;
        });
  }

 private:
  const httplib::Request& request_;
  httplib::Response& response_;
};

// Empty if the headers disagree or make no sense. A chunked body counts as 1.
std::optional<std::uint64_t> declared_length(const httplib::Request& request) {
  const std::size_t lengths = request.get_header_value_count("Content-Length");
  const std::size_t encodings = request.get_header_value_count("Transfer-Encoding");
  if (lengths + encodings == 0) return 0;
  if (lengths + encodings > 1) return std::nullopt;
  if (encodings == 1) {
    if (::strcasecmp(request.get_header_value("Transfer-Encoding").c_str(), "chunked") == 0)
      return 1;
    return std::nullopt;
  }
  const std::string text = request.get_header_value("Content-Length");
  std::uint64_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return length;
}

class HttplibListener final : public Listener, private httplib::Server {
 public:
  int listen(const char* host, int port) noexcept override {
    // Not httplib's SO_REUSEPORT, with which a second server would silently take half the clients.
    set_socket_options([this](socket_t socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      found_host_ = true;
    });
    if (port == 0 ? bind_to_any_port(host) < 0 : !bind_to_port(host, port)) {
      if (!found_host_) errno = 0;
      return -1;
    }
    ::listen(svr_sock_, SOMAXCONN);  // httplib leaves room for five
    return svr_sock_;
  }

  void run(http::Handler& handler, std::size_t max_body_bytes, int stop) noexcept override;

 private:
  void serve(Connection& connection);
  void prepare(httplib::Request& request) const;
  HandlerResponse on_head(const httplib::Request& request, httplib::Response& response) const;
  void on_body(const httplib::Request& request, httplib::Response& response,
               const httplib::ContentReader& reader) const;
  void finish_head(httplib::Response& response) const;

  // Later versions want the addresses, for which we have no use.
  template <typename Self>
  static bool process(Self& self, httplib::Stream& stream, bool& closes) {
    const auto setup = [&self](httplib::Request& request) { self.prepare(request); };
    if constexpr (requires { self.process_request(stream, false, closes, nullptr); })
      return self.process_request(stream, false, closes, setup);
    else
      return self.process_request(stream, "", 0, "", 0, false, closes, setup);
  }

  http::Handler* handler_ = nullptr;
  std::size_t max_body_bytes_ = 0;
  int stop_ = -1;
  bool found_host_ = false;
};

void HttplibListener::run(http::Handler& handler, std::size_t max_body_bytes, int stop) noexcept {
  handler_ = &handler;
  max_body_bytes_ = max_body_bytes;
  stop_ = stop;
  using httplib::Request, httplib::Response;
  set_payload_max_length(max_body_bytes);
  set_pre_routing_handler(
      [this](const Request& request, Response& response) { return on_head(request, response); });
  Post("/", [this](const Request& request, Response& response,
                   const httplib::ContentReader& reader) { on_body(request, response, reader); });
  set_error_handler(HandlerWithResponse([this](const Request& request, Response& response) {
    HttplibExchange exchange(request, response);
    if (response.body.empty()) handler_->refuse(exchange, response.status);
    return HandlerResponse::Handled;
  }));
  set_post_routing_handler(
      [this](const Request& /*request*/, Response& response) { finish_head(response); });
  accept_connections(svr_sock_, stop, [this](Connection& connection) { serve(connection); });
  svr_sock_ = INVALID_SOCKET;
}

void HttplibListener::serve(Connection& connection) {
  ConnectionStream stream(connection);
  while (connection.await_request()) {
    Current request{connection};
    current = &request;
    bool closes = false;
    try {
      if (!process(*this, stream, closes)) closes = true;
    } catch (const std::exception&) {
      closes = true;  // out of memory; the other connections may yet be served
    }
    current = nullptr;
    if (!request.was_read_whole) return connection.linger();
    if (closes || is_stopping(stop_)) return;
  }
}

// The handler does the routing, every body is JSON whatever its label, and a response is neither
// compressed nor cut into ranges.
void HttplibListener::prepare(httplib::Request& request) const {
  current->path = std::exchange(request.path, "/");
  request.ranges.clear();
  for (const char* name : {"Content-Type", "Accept-Encoding", "Upgrade"})
    request.headers.erase(name);
  // httplib may read a body that we turn down, and takes one of no length to last until the end.
  current->connection.allow_body(0);
  if (declared_length(request) == 0U && !request.has_header("Content-Length"))
    request.set_header("Content-Length", "0");
}

auto HttplibListener::on_head(const httplib::Request& request, httplib::Response& response) const
    -> HandlerResponse {
  HttplibExchange exchange(request, response);
  const std::optional<std::uint64_t> length = declared_length(request);
  if (!length || !current->connection.start_work()) {
    handler_->refuse(exchange, 400);
    return HandlerResponse::Handled;
  }
  current->was_read_whole = length == 0U;
  if (!handler_->admit(exchange)) return HandlerResponse::Handled;
  if (*length > max_body_bytes_)
    handler_->refuse(exchange, 413);
  else if (*length == 0 || request.method != "POST")
    handler_->handle(exchange, {});
  else
    return HandlerResponse::Unhandled;
  return HandlerResponse::Handled;
}

void HttplibListener::on_body(const httplib::Request& request, httplib::Response& response,
                              const httplib::ContentReader& reader) const {
  // Chunks have their sizes around them.
  current->connection.allow_body(2 * max_body_bytes_ + Connection::kMaxHeadBytes);
  std::string body;
  bool is_too_large = false;
  current->was_read_whole = reader([&](const char* data, std::size_t size) {
    is_too_large = size > max_body_bytes_ - body.size();
    if (!is_too_large) body.append(data, size);
    return !is_too_large;
  });
  HttplibExchange exchange(request, response);
  if (current->was_read_whole) return handler_->handle(exchange, body);
  is_too_large = is_too_large || response.status == 413 || current->connection.is_over_allowance();
  handler_->refuse(exchange, is_too_large ? 413 : 400);
}

void HttplibListener::finish_head(httplib::Response& response) const {
  response.headers.erase("Keep-Alive");
  if (current->was_read_whole && !is_stopping(stop_)) return;
  response.headers.erase("Connection");
  response.set_header("Connection", "close");
}

}  // namespace
}  // namespace needle::http

extern "C" [[gnu::visibility("default")]] needle::http::Listener* needle_new_listener(
    const char* version) {
  return version == std::string_view(NEEDLE_VERSION) ? new needle::http::HttplibListener : nullptr;
}
