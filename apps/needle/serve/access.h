// Who may use the server.
#pragma once

#include <optional>
#include <string>

#include "serve/http/server.h"

namespace needle::cli::serve {

// Each check throws an HttpError.
struct Access {
  std::string host;  // as given to --host
  bool is_loopback;
  std::optional<std::string> api_key;

  // A web page can make a browser send requests to loopback, and by pointing its own name there
  // can read the answers. Such requests give themselves away by their Origin or their Host.
  void check_site(const http::Exchange& exchange) const;

  void check_key(http::Exchange& exchange) const;
};

// Whether `host` is a numeric address of the loopback interface.
bool is_loopback_address(const std::string& host);

}  // namespace needle::cli::serve
