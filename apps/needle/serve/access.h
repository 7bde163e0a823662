// Who may use the server.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serve/http/server.h"

namespace needle::cli::serve {

// Each check throws an HttpError.
struct Access {
  std::string host;  // as given to --host
  bool is_loopback;
  std::optional<std::string> api_key;
  std::vector<std::string> allowed_hosts;    // from allowed_host()
  std::vector<std::string> allowed_origins;  // from allowed_origin()

  // A web page can make a browser send requests to loopback, and by pointing its own name there
  // can read the answers. Such requests give themselves away by their Origin or their Host.
  // For an origin that is allowed, this also sets the CORS headers of the response.
  void check_site(http::Exchange& exchange) const;

  void check_key(http::Exchange& exchange) const;

  // Whether this is the question that a browser asks before a request from an allowed origin.
  bool is_preflight(const http::Exchange& exchange) const;
};

void answer_preflight(http::Exchange& exchange);

// A value of --allow-host or --allow-origin, in the form that is compared. "*" stands for any.
// One that could never match is an Error.
std::string allowed_host(std::string_view given);
std::string allowed_origin(std::string_view given);

}  // namespace needle::cli::serve
