// libcurl is loaded on first use, so that no other command pays for it and its thirty dependencies,
// or needs them installed.
#include <array>
#include <cstdlib>
#include <exception>
#include <memory>
#include <new>
#include <utility>

#include <curl/curl.h>
#include <dlfcn.h>

#include "needle/formats/text/ascii.h"
#include "transport.h"

namespace needle::hub {
namespace {

constexpr long kPatienceSeconds = kPatience.count();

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
  read_head_line({data, size}, reception->response);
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

}  // namespace

Response perform(const Url& url, const Request& request, const BodyReader& read) {
  // Without an empty Expect, a long body would wait for the server's leave.
  Owned<curl_slist> list(LOADED(curl_slist_append)(nullptr, "Expect:"),
                         LOADED(curl_slist_free_all));
  for (const std::string& header : request.headers)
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
  set(CURLOPT_USERAGENT, kUserAgent);
  set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  if (!request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  if (request.timeout) {
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout->count()));
  } else {
    set(CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  }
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

std::optional<std::time_t> parse_http_date(const std::string& text) {
  const std::time_t date = LOADED(curl_getdate)(text.c_str(), nullptr);
  return date >= 0 ? std::optional(date) : std::nullopt;
}

}  // namespace needle::hub
