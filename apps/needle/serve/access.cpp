#include "serve/access.h"

#include <algorithm>

#include <fmt/format.h>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "serve/responder.h"

namespace needle::cli::serve {
namespace {

// "name:8080" or "[::1]:8080" without the port and the brackets.
std::string host_of(std::string_view authority) {
  const std::size_t colon = authority.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && authority[colon] == ':')
    authority = authority.substr(0, colon);
  if (authority.starts_with('[') && authority.ends_with(']'))
    authority = authority.substr(1, authority.size() - 2);
  return lower_case(authority);
}

// The time taken does not depend on where the two differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

bool is_listed(const std::vector<std::string>& allowed, std::string_view name) {
  return std::ranges::any_of(
      allowed, [name](const std::string& each) { return each == "*" || each == name; });
}

// What follows "scheme://". Empty if there is no scheme.
std::string_view authority_of(std::string_view origin) {
  const std::size_t scheme_end = origin.find("://");
  return scheme_end == std::string_view::npos ? "" : origin.substr(scheme_end + 3);
}

bool is_authority(std::string_view text) {
  constexpr std::string_view kCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]";
  return !text.empty() && text.find_first_not_of(kCharacters) == std::string_view::npos;
}

}  // namespace

std::string allowed_host(std::string_view given) {
  if (given != "*" && !is_authority(lower_case(given)))
    fail("found '{:.100}'; expected a name such as host.docker.internal, or *", given);
  const bool is_bare_ipv6 = std::ranges::count(given, ':') > 1 && !given.starts_with('[');
  return is_bare_ipv6 ? lower_case(given) : host_of(given);
}

std::string allowed_origin(std::string_view given) {
  std::string origin = lower_case(given);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin != "*" && origin != "null" && !is_authority(authority_of(origin)))
    fail("found '{:.100}'; expected a scheme and a host such as https://app.example, or *", given);
  // A browser leaves out the scheme's own port.
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443")))
    origin.erase(origin.rfind(':'));
  return origin;
}

void Access::check_site(http::Exchange& exchange) const {
  const auto expect_local = [this](const char* header, std::string_view value,
                                   std::string_view authority, const char* flag) {
    const std::string name = host_of(authority);
    if (name == "localhost" || name == lower_case(host) || http::is_loopback_address(name)) return;
    throw HttpError(
        403, "forbidden",
        fmt::format(
            "{}: found '{:.100}'; expected localhost, a loopback address, or one given to {}",
            header, value, flag));
  };
  if (!allowed_origins.empty()) exchange.set_header("Vary", "Origin");
  if (const auto origin = exchange.header("Origin")) {
    if (is_listed(allowed_origins, lower_case(*origin))) {
      exchange.set_header("Access-Control-Allow-Origin", *origin);
      exchange.set_header("Access-Control-Expose-Headers", "Retry-After");
    } else if (is_loopback || !allowed_origins.empty()) {
      expect_local("Origin", *origin, authority_of(*origin), "--allow-origin");
    }
  }
  const auto authority = exchange.header("Host");
  if (authority && (is_loopback || !allowed_hosts.empty()) &&
      !is_listed(allowed_hosts, host_of(*authority)))
    expect_local("Host", *authority, *authority, "--allow-host");
}

bool Access::is_preflight(const http::Exchange& exchange) const {
  const auto origin = exchange.header("Origin");
  return exchange.method() == "OPTIONS" && origin &&
         is_listed(allowed_origins, lower_case(*origin));
}

void answer_preflight(http::Exchange& exchange) {
  exchange.set_header("Access-Control-Allow-Methods", "GET, POST");
  if (const auto headers = exchange.header("Access-Control-Request-Headers"))
    exchange.set_header("Access-Control-Allow-Headers", *headers);
  // Chromium asks this too before a public page may reach a local address.
  if (exchange.header("Access-Control-Request-Private-Network"))
    exchange.set_header("Access-Control-Allow-Private-Network", "true");
  exchange.set_header("Access-Control-Max-Age", "600");
  exchange.respond(204, "");
}

void Access::check_key(http::Exchange& exchange) const {
  if (!api_key) return;
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view value = exchange.header("Authorization").value_or("");
  const bool has_key = lower_case(value.substr(0, kScheme.size())) == kScheme;
  if (has_key && is_same_secret(value.substr(kScheme.size()), *api_key)) return;
  exchange.set_header("WWW-Authenticate", "Bearer");
  throw HttpError(401, "invalid_api_key",
                  has_key ? "the API key is wrong"
                          : "no API key; expected the header Authorization: Bearer KEY");
}

}  // namespace needle::cli::serve
