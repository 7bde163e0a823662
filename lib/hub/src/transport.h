// The part of http.h that the system's library does: curl.cpp, or on Windows winhttp.cpp. Each also
// defines Url::parse and percent_encode.
#pragma once

#include <chrono>
#include <ctime>

#include "needle/hub/http.h"

namespace needle::hub {

inline constexpr const char* kUserAgent = "needle/" NEEDLE_VERSION;

// For a connection, and without a time-out also for each next byte.
inline constexpr std::chrono::seconds kPatience{30};

struct Request {
  std::string method;
  const std::vector<std::string>& headers;
  std::string_view body;
  std::optional<std::chrono::milliseconds> timeout;  // for the whole exchange; never 0
};

// On a new connection, following no redirect.
Response perform(const Url& url, const Request& request, const BodyReader& read);

// Reads a line of a response's head. A status line starts the response anew, since a proxy's answer
// or an interim one may have come first.
void read_head_line(const std::string& line, Response& response);

std::optional<std::time_t> parse_http_date(const std::string& text);

}  // namespace needle::hub
