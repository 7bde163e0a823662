#include "serve/access.h"

#include <algorithm>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "needle/formats/text/lower_case.h"
#include "serve/http_error.h"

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

}  // namespace

bool is_loopback_address(const std::string& host) {
  constexpr unsigned kLoopbackNetwork = 127;
  if (in_addr v4{}; ::inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> 24 == kLoopbackNetwork;
  in6_addr v6{};
  return ::inet_pton(AF_INET6, host.c_str(), &v6) == 1 &&
         (IN6_IS_ADDR_LOOPBACK(&v6) ||
          (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == kLoopbackNetwork));
}

void Access::check_site(const http::Exchange& exchange) const {
  if (!is_loopback) return;
  const auto check = [this](const char* header, std::string_view value,
                            std::string_view authority) {
    const std::string name = host_of(authority);
    if (name == "localhost" || name == lower_case(host) || is_loopback_address(name)) return;
    throw HttpError(
        403, "forbidden",
        fmt::format(
            "{}: found '{:.100}'; a server on loopback expects localhost or a loopback address",
            header, value));
  };
  if (const auto value = exchange.header("Host")) check("Host", *value, *value);
  if (const auto value = exchange.header("Origin")) {
    const std::size_t scheme_end = value->find("://");
    check("Origin", *value,
          scheme_end == std::string_view::npos ? "" : value->substr(scheme_end + 3));
  }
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
