// HTTP/1.1, on Boost.Asio's sockets and Boost.Beast's parser. One thread serves every connection.
// It knows nothing of models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace needle::http {

// One request and its response. Any thread may use it, one at a time, and no call waits.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual std::string_view method() const = 0;
  virtual std::string_view path() const = 0;  // decoded, and without its query
  virtual std::optional<std::string_view> header(const char* name) const = 0;
  virtual bool client_has_left() const = 0;

  virtual void set_header(const char* name, std::string_view value) = 0;

  // Either one response of JSON, or a stream of server-sent events. Nothing follows the last.
  // Only a 204 has an empty body.
  virtual void respond(int status, std::string json) = 0;
  virtual void send_events(std::string_view events, bool is_last) = 0;
};

// Why a request was not read.
enum class Refusal { not_http, body_too_large, no_memory };

// It is called on the server's thread, so it must be quick, and must not throw.
class Handler {
 public:
  virtual ~Handler() = default;

  // Before the body is read. It returns true, or responds.
  virtual bool admit(const std::shared_ptr<Exchange>& exchange) = 0;
  // It responds, now or later.
  virtual void handle(const std::shared_ptr<Exchange>& exchange, std::string body) = 0;
  virtual void refuse(const std::shared_ptr<Exchange>& exchange, Refusal refusal) = 0;
};

class Server {
 public:
  // Starts listening, and from then on catches SIGTERM and SIGINT. Port 0 is any that is free.
  // Failing is an Error.
  Server(const std::string& host, std::uint16_t port, std::size_t max_body_bytes);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string address() const;  // numeric
  std::string url() const;

  // Serves until one of those signals, and then finishes the requests that it has read. A second
  // signal ends the program. The server must outlive every Exchange.
  void run(Handler& handler);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

// Threads for work that would hold up the server's, such as parsing a request or compiling its
// tools.
class Workers {
 public:
  // Fewer threads start if the system refuses some. With none, post() does the work itself.
  explicit Workers(std::size_t threads);
  ~Workers();  // drops what has not started

  // The work must not throw.
  void post(std::function<void()> work);

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

// Whether `host` is a numeric address of the loopback interface.
bool is_loopback_address(const std::string& host);

std::string base64(std::string_view bytes);

}  // namespace needle::http
