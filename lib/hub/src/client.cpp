#include "client.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "needle/formats/text/trim.h"

namespace needle::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr long kRangeNotSatisfiable = 416;

// Without the white space that a pasted value brings along.
std::string variable(const char* name) {
  const char* set = std::getenv(name);
  return std::string(trimmed(set == nullptr ? "" : set));
}

Url read_endpoint() {
  const std::string given = variable("HF_ENDPOINT");
  std::optional<Url> url = Url::parse(given.empty() ? "https://huggingface.co" : given);
  if (!url) fail("HF_ENDPOINT: found '{}'; expected an http:// or https:// address", given);
  if (!url->text.ends_with('/')) url->text += '/';
  return *url;
}

std::string read_token() {
  std::string token = variable("HF_TOKEN");
  if (!std::ranges::all_of(token, [](unsigned char c) { return std::isgraph(c) != 0; }))
    fail("HF_TOKEN: found a space, a line break or a character outside ASCII; expected one token");
  return token;
}

std::string percent_encode(std::string_view path) {
  std::string encoded;
  for (const unsigned char c : path) {
    const auto plain = static_cast<char>(c);
    if (std::isalnum(c) != 0 || std::string_view("/-._~").find(plain) != std::string_view::npos)
      encoded += plain;
    else
      encoded += fmt::format("%{:02X}", c);
  }
  return encoded;
}

Url redirect_target(const Url& from, const Response& response) {
  const std::optional<Url> to = Url::parse(response.header("location"), from.text);
  if (!to) fail("{} redirects to something that is not an http or https address", from.origin);
  if (from.is_secure() && !to->is_secure())
    fail("{} redirects to {}, which is not encrypted", from.origin, to->origin);
  return *to;
}

}  // namespace

Client::Client(const DownloadEvents& events)
    : events_(events), endpoint_(read_endpoint()), token_(read_token()) {}

FileFacts Client::describe(const HubFile& file) const {
  const Response response = follow(file, 0, nullptr);
  const std::string linked = response.header("x-linked-etag");
  const std::string etag = linked.empty() ? response.header("etag") : linked;
  std::optional<std::uint64_t> size = response.number("x-linked-size");
  if (!size && response.is_success()) size = response.number("content-length");
  return {Checksum::from_etag(etag), size};
}

void Client::fetch(const HubFile& file, std::uint64_t offset, const BodySink& sink) const {
  follow(file, offset, sink);
}

// Redirects are followed here, not by libcurl, whose older versions pass a token on to other ports.
Response Client::follow(const HubFile& file, std::uint64_t offset, const BodySink& sink) const {
  Url url = endpoint_;
  url.text += percent_encode(file.repository + "/resolve/main/" + file.path);
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    std::vector<std::string> headers{"Accept-Encoding: identity"};
    if (offset > 0) headers.push_back(fmt::format("Range: bytes={}-", offset));
    if (!token_.empty() && url.origin == endpoint_.origin)
      headers.push_back("Authorization: Bearer " + token_);

    Response response = exchange(url, headers, sink);
    events_.detail(fmt::format("{} {}: {}", sink ? "GET" : "HEAD", url.origin, response.status));
    if (response.is_success() || (offset > 0 && response.status == kRangeNotSatisfiable))
      return response;
    if (response.status / 100 != 3 || response.header("location").empty()) refuse(url, response);
    // The redirect to a large file's storage describes the file. The ETag found there does not.
    if (!sink && !response.header("x-linked-etag").empty()) return response;
    url = redirect_target(url, response);
  }
  fail("{} redirects more than {} times", endpoint_.origin, kMaxRedirects);
}

void Client::refuse(const Url& url, const Response& response) const {
  std::string message = fmt::format("{} answers {}", url.origin, response.status);
  if (const std::string said = response.header("x-error-message"); !said.empty())
    message += fmt::format(" ({})", said);
  if (response.status == 401 || response.status == 403)
    message += token_.empty() ? "; check the name, and set HF_TOKEN if the repository is not public"
                              : "; check the name, and that HF_TOKEN may read the repository";
  if (response.status == 404) message += "; there is no such file";
  if (response.status == 429 || response.status >= 500) message += "; try again later";
  throw Error(message);
}

}  // namespace needle::hub
