// What the program and its HTTP module see of each other.
//
// cpp-httplib may bring OpenSSL and more with it, so it lives in a module that only `needle serve`
// loads. The two sides may have different copies of the C++ runtime: nothing that owns memory
// crosses, and no exception.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace needle::http {

// A response of server-sent events.
class EventSource {
 public:
  virtual ~EventSource() = default;

  // The next bytes, which last until the next call, or nothing at the end. After a short wait they
  // may be empty, so that the caller can notice that the client has left.
  virtual std::optional<std::string_view> next() noexcept = 0;
};

// One request and its response.
class Exchange {
 public:
  virtual std::string_view method() const noexcept = 0;
  virtual std::string_view path() const noexcept = 0;
  virtual std::optional<std::string_view> header(const char* name) const noexcept = 0;
  virtual bool client_has_left() const noexcept = 0;

  virtual void set_header(const char* name, const char* value) noexcept = 0;
  virtual void respond(int status, std::string_view json) noexcept = 0;
  virtual void respond(EventSource* owned) noexcept = 0;

 protected:
  ~Exchange() = default;
};

// It is called from a thread for each connection.
class Handler {
 public:
  // Before the body is read. It returns true, or responds.
  virtual bool admit(Exchange& exchange) noexcept = 0;
  virtual void handle(Exchange& exchange, std::string_view body) noexcept = 0;
  // Responds to a request that could not be read.
  virtual void refuse(Exchange& exchange, int status) noexcept = 0;

 protected:
  ~Handler() = default;
};

class Listener {
 public:
  virtual ~Listener() = default;

  // Returns the listening socket, or -1 with errno set, or 0 in errno for an unknown host.
  virtual int listen(const char* host, int port) noexcept = 0;

  // Serves until the descriptor `stop` can be read, and then finishes the requests that it holds.
  virtual void run(Handler& handler, std::size_t max_body_bytes, int stop) noexcept = 0;
};

// The module's one export. It returns null to a program of another version.
using NewListener = Listener*(const char* version);
inline constexpr const char* kNewListenerSymbol = "needle_new_listener";

}  // namespace needle::http
