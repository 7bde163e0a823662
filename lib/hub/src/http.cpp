#include "needle/hub/http.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <memory>
#include <new>
#include <utility>

#include <curl/curl.h>
#include <dlfcn.h>

#include "needle/formats/text/ascii.h"

namespace needle::hub {
namespace {

constexpr long kPatienceSeconds = 30;  // for a connection, and for each next byte

void* open_libcurl() {
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"})
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  fail("cannot load libcurl.so.4; install libcurl (on Debian: apt install libcurl4)");
}

void* find_symbol(const char* name) {
  static void* const library = open_libcurl();
  void* symbol = ::dlsym(library, name);
  if (symbol == nullptr) fail("libcurl has no {}; version 7.62 or later would do", name);
  return symbol;
}

// The function of that name in the loaded library, with the type that curl.h gives it.
#define LOADED(function) reinterpret_cast<decltype(&(function))>(find_symbol(#function))

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string url_part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (LOADED(curl_url_get)(url, part, &text, flags) != CURLUE_OK) return "";
  const Owned<void> owner(text, LOADED(curl_free));
  return text;
}

// What libcurl's callbacks share. No exception may pass through it.
struct Reception {
  const BodyReader& read;
  Response response;
  std::exception_ptr thrown;
  bool declined_body = false;
};

std::size_t receive_header(char* data, std::size_t, std::size_t size, Reception* reception) {
  const std::string line(data, size);
  Response& response = reception->response;
  if (line.starts_with("HTTP/")) {  // again after a proxy's answer, or an interim one
    response = {std::strtol(line.c_str() + line.find(' ') + 1, nullptr, 10), {}};
  } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    response.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }
  return size;
}

// Returning less than `size` ends the exchange.
std::size_t receive_body(char* data, std::size_t, std::size_t size, Reception* reception) {
  try {
    reception->declined_body = !reception->read(reception->response, {data, size});
    return reception->declined_body ? 0 : size;
  } catch (...) {
    reception->thrown = std::current_exception();
    return 0;
  }
}

// `configure` is given a function that sets one of libcurl's options.
template <typename Configure>
Response perform(const Url& url, const std::vector<std::string>& headers, const BodyReader& read,
                 const Configure& configure) {
  Owned<curl_slist> list(nullptr, LOADED(curl_slist_free_all));
  for (const std::string& header : headers)
    list.reset(LOADED(curl_slist_append)(list.release(), header.c_str()));
  Reception reception{read};
  std::array<char, CURL_ERROR_SIZE> reason{};

  const Owned<CURL> handle(LOADED(curl_easy_init)(), LOADED(curl_easy_cleanup));
  if (!handle) fail("libcurl cannot start");
  const auto set = [&handle](CURLoption option, auto value) {
    LOADED(curl_easy_setopt)(handle.get(), option, value);
  };
  set(CURLOPT_URL, url.text.c_str());
  set(CURLOPT_HTTPHEADER, list.get());
  set(CURLOPT_USERAGENT, "needle/" NEEDLE_VERSION);
  set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  configure(set);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_HEADERFUNCTION, receive_header);
  set(CURLOPT_HEADERDATA, &reception);
  set(CURLOPT_WRITEFUNCTION, receive_body);
  set(CURLOPT_WRITEDATA, &reception);
  // The curl program reads these; the library leaves them to its caller. The later one wins.
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"})
    if (const char* bundle = std::getenv(name); bundle != nullptr && *bundle != '\0')
      set(CURLOPT_CAINFO, bundle);

  const CURLcode result = LOADED(curl_easy_perform)(handle.get());
  if (reception.thrown) std::rethrow_exception(reception.thrown);
  if (result == CURLE_OK || reception.declined_body) return std::move(reception.response);
  const std::string why = fmt::format(
      "{}: {}", url.origin, reason[0] != '\0' ? reason.data() : LOADED(curl_easy_strerror)(result));
  if (result == CURLE_OPERATION_TIMEDOUT) throw TimedOut(why);
  throw ConnectionError(why);
}

}  // namespace

std::string percent_encode(const std::string& segment) {
  const Owned<void> text(LOADED(curl_easy_escape)(nullptr, segment.c_str(), 0), LOADED(curl_free));
  if (!text) throw std::bad_alloc();
  return static_cast<const char*>(text.get());
}

std::optional<Url> Url::parse(const std::string& reference, const std::string& base) {
  const Owned<CURLU> url(LOADED(curl_url)(), LOADED(curl_url_cleanup));
  const auto move_to = [&url](const std::string& address) {
    return LOADED(curl_url_set)(url.get(), CURLUPART_URL, address.c_str(), 0) == CURLUE_OK;
  };
  if ((!base.empty() && !move_to(base)) || !move_to(reference)) return std::nullopt;
  const std::string scheme = url_part(url.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return Url{url_part(url.get(), CURLUPART_URL),
             fmt::format("{}://{}:{}", scheme, lower_case(url_part(url.get(), CURLUPART_HOST)),
                         url_part(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT))};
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
    const std::time_t date = LOADED(curl_getdate)(text.c_str(), nullptr);
    if (date < 0) return std::nullopt;
    return std::chrono::seconds(std::max<std::time_t>(date - std::time(nullptr), 0));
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
  return perform(url, headers, read, [&sink](const auto& set) {
    set(CURLOPT_NOBODY, sink ? 0L : 1L);
    set(CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  });
}

Response upload(const Url& url, const Upload& request, const BodyReader& read) {
  std::vector<std::string> headers = request.headers;
  headers.emplace_back("Expect:");  // or a long body would wait for the server's leave
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(request.timeout);
  return perform(url, headers, read, [&](const auto& set) {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.body.empty()) set(CURLOPT_POSTFIELDS, request.body.c_str());
    set(CURLOPT_TIMEOUT_MS, std::max<long>(timeout.count(), 1));  // 0 is for ever
  });
}

}  // namespace needle::hub
