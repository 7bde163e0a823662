#include "client.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <thread>
#include <utility>

#include "needle/formats/io/file.h"
#include "needle/formats/json.h"
#include "needle/formats/text/ascii.h"

namespace needle::hub {
namespace {

constexpr std::size_t kMaxTokenBytes = 8192;

// Without the white space that a pasted value brings along.
std::string variable(const char* name) {
  return std::string(trimmed(io::environment_variable(name).value_or("")));
}

bool is_switched_on(const char* name) {
  const std::string value = lower_case(variable(name));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// The first of these variables that is set, or else `name` in Hugging Face's folder. Empty if no
// variable says where that would be.
std::string hub_path(std::initializer_list<const char*> variables, const std::string& name) {
  std::vector<std::pair<const char*, std::string>> places;
  for (const char* own : variables) places.emplace_back(own, "");
  places.insert(places.end(),
                {{"HF_HOME", "/" + name}, {"XDG_CACHE_HOME", "/huggingface/" + name}});
  const std::string home = io::home_folder();
  for (const auto& [place, rest] : places)
    if (std::string path = variable(place); !path.empty())
      return (path.starts_with("~/") ? path.replace(0, 1, home) : path) + rest;
  return home.empty() ? "" : home + "/.cache/huggingface/" + name;
}

Token find_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})
    if (const std::string secret = variable(name); !secret.empty()) return {secret, name};
  const std::string path = hub_path({"HF_TOKEN_PATH"}, "token");
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return {};
  return {std::string(trimmed(read_text_file(path))), path};
}

constexpr long kUnauthorized = 401;
constexpr int kMaxRedirects = 10;
constexpr long kRangeNotSatisfiable = 416;
constexpr std::chrono::seconds kLongestBackoff{8};
constexpr std::chrono::seconds kLongestRetryAfter{300};

bool is_temporary(const Response& response) {
  return response.status == 408 || response.status == 429 || response.status / 100 == 5;
}

bool is_redirect(const Response& response) {
  return response.status / 100 == 3 && !response.header("location").empty();
}

Url redirect_target(const Url& from, const Response& response) {
  const std::optional<Url> to = Url::parse(response.header("location"), from.text);
  if (!to) fail("{} redirects to something that is not an http or https address", from.origin);
  if (from.is_secure() && !to->is_secure())
    fail("{} redirects to {}, which is not encrypted", from.origin, to->origin);
  return *to;
}

std::string encode_path(const std::string& path) {
  const std::size_t slash = path.find('/');
  if (slash == path.npos) return percent_encode(path);
  return percent_encode(path.substr(0, slash)) + '/' + encode_path(path.substr(slash + 1));
}

std::string path_of(const HubFile& file) {
  return fmt::format("{}/resolve/{}/{}", encode_path(file.repository),
                     percent_encode(file.revision), encode_path(file.path));
}

// The end of a chain of redirects. That to a large file's storage describes the file, and the ETag
// found there does not.
bool is_answer(const Response& response, std::uint64_t offset, const BodySink& sink) {
  return response.is_success() || (offset > 0 && response.status == kRangeNotSatisfiable) ||
         (!sink && is_redirect(response) && !response.header("x-linked-etag").empty());
}

}  // namespace

std::filesystem::path hub_cache_folder(const std::string& repository) {
  const std::filesystem::path root = hub_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub");
  const std::size_t slash = repository.find('/');
  return root.empty() ? root
                      : root / fmt::format("models--{}--{}", repository.substr(0, slash),
                                           repository.substr(slash + 1));
}

Url read_endpoint() {
  const std::string given = variable("HF_ENDPOINT");
  std::optional<Url> url = Url::parse(given.empty() ? "https://huggingface.co" : given);
  if (!url) fail("HF_ENDPOINT: found '{}'; expected an http:// or https:// address", given);
  if (!url->text.ends_with('/')) url->text += '/';
  return *url;
}

Token read_token() {
  Token token = find_token();
  within(token.source, [&secret = token.secret] {
    check_range("the token's length", secret.size(), 0, kMaxTokenBytes);
    if (!std::ranges::all_of(secret, [](unsigned char c) { return std::isgraph(c) != 0; }))
      fail("found a space, a line break or a character outside ASCII; expected one token");
  });
  return token;
}

bool is_offline() { return is_switched_on("HF_HUB_OFFLINE"); }

Client::Client(const DownloadEvents& events)
    : events_(events), endpoint_(read_endpoint()), token_(read_token()) {}

FileFacts Client::describe(const HubFile& file, int retries) const {
  const Response response = request(path_of(file), 0, nullptr, retries);
  const std::string linked = response.header("x-linked-etag");
  const std::string etag = linked.empty() ? response.header("etag") : linked;
  std::optional<std::uint64_t> size = response.number("x-linked-size");
  if (!size && response.is_success()) size = response.number("content-length");
  return {Checksum::from_etag(etag), size};
}

std::vector<std::string> Client::list(const HubFile& repository) const {
  std::string body;
  request(
      fmt::format("api/models/{}/revision/{}", encode_path(repository.repository),
                  percent_encode(repository.revision)),
      0,
      [&](const Response& /*response*/, ByteSpan piece) {
        check_range("the length of the list of files", body.size() + piece.size(), 0,
                    kMaxTextBytes);
        body += text_of(piece);
      },
      kRetries);
  return within("the list of files", [&] {
    const Json model = Json::parse(body);
    std::vector<std::string> paths;
    for (const Json& file : model.at("siblings").as_array())
      paths.push_back(file.at("rfilename").as_string());
    return paths;
  });
}

void Client::fetch(const HubFile& file, std::uint64_t offset, const BodySink& sink) const {
  request(path_of(file), offset, sink, kRetries);
}

// A connection that breaks before any of the body has come is made again, but only twice: without
// a network, nobody wants to wait long to be told.
Response Client::reconnecting_exchange(const Url& url, const std::vector<std::string>& headers,
                                       const BodySink& sink) const {
  constexpr int kConnections = 3;
  bool has_begun = false;
  const BodySink watched = [&](const Response& response, ByteSpan piece) {
    has_begun = true;
    sink(response, piece);
  };
  for (int connection = 1;; ++connection) {
    try {
      return exchange(url, headers, sink ? watched : sink);
    } catch (const ConnectionError& error) {
      if (has_begun || connection == kConnections) throw;
      events_.detail(fmt::format("{}; connecting again", error.what()));
      std::this_thread::sleep_for(connection * std::chrono::milliseconds(500));
    }
  }
}

// A refused exchange has given nothing to the sink, so it can be made again.
Response Client::exchange_with_retries(const Url& url, const std::vector<std::string>& headers,
                                       const BodySink& sink, int retries) const {
  for (std::chrono::seconds backoff{1};; backoff = std::min(2 * backoff, kLongestBackoff)) {
    Response response = reconnecting_exchange(url, headers, sink);
    events_.detail(fmt::format("{} {}: {}", sink ? "GET" : "HEAD", url.origin, response.status));
    const std::chrono::seconds wait = response.retry_after().value_or(backoff);
    if (!is_temporary(response) || retries-- == 0 || wait > kLongestRetryAfter) return response;
    events_.status(fmt::format("{} answers {}; trying again in {} s", url.origin, response.status,
                               wait.count()));
    std::this_thread::sleep_for(wait);
  }
}

// The hub refuses a token that has expired even for a public file, which needs none.
Response Client::request(const std::string& path, std::uint64_t offset, const BodySink& sink,
                         int retries) const {
  const Url start{endpoint_.text + path, endpoint_.origin};
  Url url = start;
  Response response = follow(url, offset, sink, retries);
  if (is_answer(response, offset, sink)) return response;
  if (response.status == kUnauthorized && !token_.secret.empty()) {
    const Token refused = std::exchange(token_, {});
    Url again = start;
    Response anonymous = follow(again, offset, sink, retries);
    if (is_answer(anonymous, offset, sink)) {
      events_.warning(
          fmt::format("the token in {} is refused, and this needs none", refused.source));
      return anonymous;
    }
    if (anonymous.status != kUnauthorized) refuse(again, anonymous);
    token_ = refused;
  }
  refuse(url, response);
}

// Leaves `url` as the last that was asked. Redirects are followed here, not by libcurl, whose older
// versions pass a token on to other ports.
Response Client::follow(Url& url, std::uint64_t offset, const BodySink& sink, int retries) const {
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    std::vector<std::string> headers{"Accept-Encoding: identity"};
    if (offset > 0) headers.push_back(fmt::format("Range: bytes={}-", offset));
    if (!token_.secret.empty() && url.origin == endpoint_.origin)
      headers.push_back("Authorization: Bearer " + token_.secret);

    Response response = exchange_with_retries(url, headers, sink, retries);
    if (is_answer(response, offset, sink) || !is_redirect(response)) return response;
    url = redirect_target(url, response);
  }
  fail("{} redirects more than {} times", endpoint_.origin, kMaxRedirects);
}

void Client::refuse(const Url& url, const Response& response) const {
  std::string message = fmt::format("{} answers {}", url.origin, response.status);
  if (const std::string said = response.header("x-error-message"); !said.empty())
    message += fmt::format(" ({})", said);
  const bool is_denied = response.status == kUnauthorized || response.status == 403;
  if (is_denied && is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
    message += "; check the name. No token was sent, as HF_HUB_DISABLE_IMPLICIT_TOKEN is set";
  else if (is_denied)
    message +=
        token_.secret.empty()
            ? "; check the name, and if the repository is not public, set HF_TOKEN or run `hf auth "
              "login`"
            : fmt::format("; check the name, and that the token in {} may read the repository",
                          token_.source);
  if (response.status == 404) throw NoSuchFile(message + "; there is no such file");
  if (!is_temporary(response)) throw Error(message);
  message += "; try again later";
  if (const auto wait = response.retry_after(); wait > kLongestRetryAfter)
    message += fmt::format(", as it asks for a wait of {} s", wait->count());
  throw Unavailable(message);
}

}  // namespace needle::hub
