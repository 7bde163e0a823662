// WinHTTP takes its proxy and its certificates from the system's settings.
#include <array>
#include <memory>
#include <sstream>

#include "needle/formats/io/win32.h"
#include "needle/formats/text/ascii.h"
#include "transport.h"

// These need the declarations above.
#include <shlwapi.h>
#include <winhttp.h>

namespace needle::hub {
namespace {

using Clock = std::chrono::steady_clock;
using Internet = std::unique_ptr<void, decltype(&::WinHttpCloseHandle)>;

struct UrlParts {
  bool is_secure;
  std::wstring host;
  INTERNET_PORT port;
  std::wstring target;  // the path and the query
};

// Empty unless the scheme is http or https.
std::optional<UrlParts> split_url(const std::wstring& url) {
  URL_COMPONENTS parts{
      .dwStructSize = sizeof parts, .dwHostNameLength = MAXDWORD, .dwUrlPathLength = MAXDWORD};
  if (::WinHttpCrackUrl(url.c_str(), 0, 0, &parts) == FALSE || parts.dwHostNameLength == 0)
    return std::nullopt;
  const std::wstring_view target(parts.lpszUrlPath, parts.dwUrlPathLength);
  return UrlParts{parts.nScheme == INTERNET_SCHEME_HTTPS,
                  {parts.lpszHostName, parts.dwHostNameLength},
                  parts.nPort,
                  std::wstring(target.substr(0, target.find(L'#')))};
}

// Throws for the call that has just failed.
[[noreturn]] void fail_to_reach(const Url& url) {
  const DWORD error = ::GetLastError();
  std::array<wchar_t, 256> words{};
  ::FormatMessageW(
      FORMAT_MESSAGE_FROM_HMODULE | FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
      ::GetModuleHandleW(L"winhttp"), error, 0, words.data(), words.size(), nullptr);
  const std::string why = fmt::format("{}: {} (WinHTTP error {})", url.origin,
                                      trimmed(win32::narrow(words.data())), error);
  if (error == ERROR_WINHTTP_TIMEOUT) throw TimedOut(why);
  throw ConnectionError(why);
}

// Each wait gets the time that is left of the request's.
class Exchange {
 public:
  Exchange(const Url& url, const Request& request) : url_(url), request_(request) {
    const UrlParts parts = split_url(win32::widen(url.text)).value();
    own(session_, ::WinHttpOpen(win32::widen(kUserAgent).c_str(),
                                WINHTTP_ACCESS_TYPE_AUTOMATIC_PROXY, nullptr, nullptr, 0));
    own(connection_, ::WinHttpConnect(session_.get(), parts.host.c_str(), parts.port, 0));
    own(handle_,
        ::WinHttpOpenRequest(connection_.get(), win32::widen(request.method).c_str(),
                             parts.target.c_str(), nullptr, nullptr, nullptr,
                             WINHTTP_FLAG_ESCAPE_DISABLE | WINHTTP_FLAG_ESCAPE_DISABLE_QUERY |
                                 (parts.is_secure ? WINHTTP_FLAG_SECURE : 0)));
    DWORD features = WINHTTP_DISABLE_REDIRECTS | WINHTTP_DISABLE_COOKIES;
    check(::WinHttpSetOption(handle_.get(), WINHTTP_OPTION_DISABLE_FEATURE, &features,
                             sizeof features));
  }

  Response send() {
    for (const std::string& header : request_.headers)
      check(::WinHttpAddRequestHeaders(handle_.get(), win32::widen(header).c_str(), MAXDWORD,
                                       WINHTTP_ADDREQ_FLAG_ADD));
    const auto size = static_cast<DWORD>(request_.body.size());
    check(::WinHttpSendRequest(timed(), nullptr, 0, const_cast<char*>(request_.body.data()), size,
                               size, 0));
    check(::WinHttpReceiveResponse(timed(), nullptr));

    DWORD bytes = 0;
    ::WinHttpQueryHeaders(handle_.get(), WINHTTP_QUERY_RAW_HEADERS_CRLF, nullptr, nullptr, &bytes,
                          nullptr);
    std::wstring head(bytes / sizeof(wchar_t), L'\0');
    check(::WinHttpQueryHeaders(handle_.get(), WINHTTP_QUERY_RAW_HEADERS_CRLF, nullptr, head.data(),
                                &bytes, nullptr));
    Response response;
    std::istringstream lines(win32::narrow(head));
    for (std::string line; std::getline(lines, line);) read_head_line(line, response);
    return response;
  }

  // Empty at the end of the body.
  std::string next_piece() {
    DWORD count = 0;
    check(::WinHttpQueryDataAvailable(timed(), &count));
    std::string piece(count, '\0');
    if (count > 0) check(::WinHttpReadData(handle_.get(), piece.data(), count, &count));
    piece.resize(count);
    return piece;
  }

 private:
  void check(BOOL succeeded) const {
    if (succeeded == FALSE) fail_to_reach(url_);
  }

  void own(Internet& owner, HINTERNET made) const {
    if (made == nullptr) fail_to_reach(url_);
    owner.reset(made);
  }

  HINTERNET timed() const {
    using std::chrono::milliseconds;
    const milliseconds left =
        request_.timeout
            ? *request_.timeout - std::chrono::floor<milliseconds>(Clock::now() - start_)
            : kPatience;
    if (left.count() <= 0) throw TimedOut(url_.origin + ": the time is up");
    const auto to_connect = static_cast<int>(std::min<milliseconds>(left, kPatience).count());
    auto to_answer = static_cast<int>(left.count());
    check(::WinHttpSetTimeouts(handle_.get(), to_connect, to_connect, to_answer, to_answer));
    check(::WinHttpSetOption(handle_.get(), WINHTTP_OPTION_RECEIVE_RESPONSE_TIMEOUT, &to_answer,
                             sizeof to_answer));
    return handle_.get();
  }

  const Url& url_;
  const Request& request_;
  Clock::time_point start_ = Clock::now();
  Internet session_{nullptr, ::WinHttpCloseHandle};
  Internet connection_{nullptr, ::WinHttpCloseHandle};
  Internet handle_{nullptr, ::WinHttpCloseHandle};
};

}  // namespace

Response perform(const Url& url, const Request& request, const BodyReader& read) {
  Exchange exchange(url, request);
  Response response = exchange.send();
  if (request.method == "HEAD") return response;
  std::uint64_t received = 0;
  for (std::string piece; !(piece = exchange.next_piece()).empty(); received += piece.size())
    if (!read(response, piece)) return response;
  // WinHTTP takes a connection that closes early for the end of the body.
  if (const std::uint64_t announced = response.number("content-length").value_or(0);
      received < announced)
    throw ConnectionError(fmt::format("{}: the connection closed after {} of {} bytes", url.origin,
                                      received, announced));
  return response;
}

std::string percent_encode(const std::string& segment) {
  constexpr DWORD kAsUtf8 = 0x40000;  // URL_ESCAPE_AS_UTF8, which MinGW's header lacks
  auto length = static_cast<DWORD>(3 * segment.size() + 1);
  std::wstring encoded(length, L'\0');
  if (FAILED(::UrlEscapeW(win32::widen(segment).c_str(), encoded.data(), &length,
                          URL_ESCAPE_SEGMENT_ONLY | URL_ESCAPE_PERCENT | kAsUtf8)))
    fail("'{:.60}' cannot be part of an address", segment);
  return win32::narrow(encoded.substr(0, length));
}

std::optional<Url> Url::parse(const std::string& reference, const std::string& base) {
  std::wstring whole = win32::widen(reference);
  if (!split_url(whole)) {
    auto length = static_cast<DWORD>(base.size() + reference.size() + 2);
    std::wstring joined(length, L'\0');
    if (base.empty() ||
        FAILED(::UrlCombineW(win32::widen(base).c_str(), whole.c_str(), joined.data(), &length, 0)))
      return std::nullopt;
    whole = joined.substr(0, length);
  }
  const std::optional<UrlParts> parts = split_url(whole);
  if (!parts) return std::nullopt;
  return Url{win32::narrow(whole),
             fmt::format("{}://{}:{}", parts->is_secure ? "https" : "http",
                         lower_case(win32::narrow(parts->host)), parts->port)};
}

std::optional<std::time_t> parse_http_date(const std::string& text) {
  SYSTEMTIME time{};
  if (::WinHttpTimeToSystemTime(win32::widen(text).c_str(), &time) == FALSE) return std::nullopt;
  const std::chrono::sys_days day = std::chrono::year(time.wYear) / time.wMonth / time.wDay;
  return std::chrono::system_clock::to_time_t(day + std::chrono::hours(time.wHour) +
                                              std::chrono::minutes(time.wMinute) +
                                              std::chrono::seconds(time.wSecond));
}

}  // namespace needle::hub
