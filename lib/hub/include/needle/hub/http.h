// One HTTP exchange at a time, through libcurl or, on Windows, WinHTTP.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/bytes.h"

namespace needle::hub {

struct Url {
  std::string text;
  std::string origin;  // "https://host:443". Messages show only this: a query may hold a secret.

  // `reference` may be relative to `base`. Empty unless the result is an http or https URL.
  static std::optional<Url> parse(const std::string& reference, const std::string& base = "");

  bool is_secure() const { return origin.starts_with("https:"); }
};

// One segment of a path, as it stands in a URL. A slash is encoded too.
std::string percent_encode(const std::string& segment);

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // by lower-case name

  std::string header(const std::string& name) const;  // empty if absent
  std::optional<std::uint64_t> number(const std::string& name) const;
  std::optional<std::chrono::seconds> retry_after() const;  // from RateLimit, else Retry-After
  bool is_success() const { return status / 100 == 2; }
};

// The server cannot be used for now.
class Unavailable : public Error {
 public:
  using Error::Error;
};

// The connection failed, stalled or ended early.
class ConnectionError : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

using BodySink = std::function<void(const Response&, ByteSpan)>;

// GET, giving a successful response's body to `sink` piece by piece; HEAD if there is no sink.
// Redirects are not followed. With libcurl, its usual variables set proxies and certificates.
Response exchange(const Url& url, const std::vector<std::string>& headers, const BodySink& sink);

struct Upload {
  std::string method;  // such as POST
  std::vector<std::string> headers;
  std::string body;
  std::chrono::duration<double> timeout;  // for the whole exchange
};

struct TimedOut : ConnectionError {
  using ConnectionError::ConnectionError;
};

// Returns whether it wants more.
using BodyReader = std::function<bool(const Response&, std::string_view piece)>;

// As exchange(), but `read` gets the body whatever the status, and the server may be silent until
// the time-out. The connection is new, so the request is never sent again.
Response upload(const Url& url, const Upload& request, const BodyReader& read);

}  // namespace needle::hub
