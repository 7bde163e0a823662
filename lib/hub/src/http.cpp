#include "needle/hub/http.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "needle/formats/text/ascii.h"
#include "transport.h"

namespace needle::hub {

void read_head_line(const std::string& line, Response& response) {
  if (line.starts_with("HTTP/")) {
    response = {std::strtol(line.c_str() + line.find(' ') + 1, nullptr, 10), {}};
  } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    response.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }
}

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<std::uint64_t> Response::number(const std::string& name) const {
  const std::string text = header(name);
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc())
    return std::nullopt;
  return value;
}

// The header holds a number of seconds, or a date.
std::optional<std::chrono::seconds> Response::retry_after() const {
  // As in `"resolvers";r=0;t=55`: no requests remain, for 55 s. It comes with other answers too.
  std::string limit = header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view kSpent = ";r=0;t=";
  if (const std::size_t at = limit.find(kSpent); status == 429 && at != limit.npos) {
    std::int32_t left = -1;
    std::from_chars(&limit[at + kSpent.size()], limit.data() + limit.size(), left);
    if (left >= 0)
      return std::chrono::seconds(left) + std::chrono::seconds(1);  // it was rounded down
  }
  if (const std::string text = header("retry-after"); text.find(':') != std::string::npos) {
    const std::optional<std::time_t> date = parse_http_date(text);
    if (!date) return std::nullopt;
    return std::chrono::seconds(std::max<std::time_t>(*date - std::time(nullptr), 0));
  }
  const std::optional<std::uint64_t> seconds = number("retry-after");
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(std::min<std::uint64_t>(*seconds, INT32_MAX));
}

Response exchange(const Url& url, const std::vector<std::string>& headers, const BodySink& sink) {
  const auto read = [&sink](const Response& response, std::string_view piece) {
    if (response.is_success()) sink(response, bytes_of(piece));
    return response.is_success();
  };
  return perform(url, {sink ? "GET" : "HEAD", headers}, read);
}

Response upload(const Url& url, const Upload& request, const BodyReader& read) {
  using std::chrono::milliseconds;
  const auto timeout = std::max(std::chrono::ceil<milliseconds>(request.timeout), milliseconds(1));
  return perform(url, {request.method, request.headers, request.body, timeout}, read);
}

}  // namespace needle::hub
