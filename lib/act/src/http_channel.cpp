// MCP's Streamable HTTP: each message is a POST, and a request is answered in JSON or by a stream
// of events.
#include <algorithm>

#include "needle/formats/text/ascii.h"
#include "needle/hub/http.h"
#include "rpc_channel.h"

namespace needle::act {
namespace {

constexpr int kMaxRedirects = 5;
constexpr Seconds kTimeToAccept{10};  // for a message that has no answer

bool fits_in_header(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

hub::Url url_of(const Endpoint& endpoint) {
  std::optional<hub::Url> url = hub::Url::parse(endpoint.url);
  if (!url) fail("its address is not an http:// or https:// URL");
  return std::move(*url);
}

// The error in a body, whatever its id: a reply over HTTP can only be about its own request.
std::optional<RpcMessage> error_in(std::string_view body) {
  try {
    RpcMessage message = std::move(read_rpc_line(body).front());
    if (message.kind != RpcMessage::Kind::error) return std::nullopt;
    return message;
  } catch (const Error&) {
    return std::nullopt;
  }
}

class HttpChannel final : public RpcChannel {
 public:
  HttpChannel(const Endpoint& endpoint, OnWarning warn)
      : RpcChannel(std::move(warn)), url_(url_of(endpoint)), own_headers_(endpoint.headers) {}

  ~HttpChannel() override {
    if (session_.empty() || broken_) return;
    try {
      transfer("DELETE", Json(), after(kTimeToLeave), skip_body);
    } catch (const Error& error) {
      warn(fmt::format("its session was left open: {}", error.what()));
    }
  }

  bool is_open() override { return !broken_; }
  bool can_expire() const override { return !session_.empty(); }

 private:
  static bool skip_body(const hub::Response&, std::string_view) { return false; }

  void send(const Json& message) override {
    // Our replies to the server's requests are sent within a request of ours, and on its time.
    const Deadline deadline = std::min(
        after(kTimeToAccept), message.given("id") != nullptr ? request_deadline_ : Deadline::max());
    try {
      const hub::Response response = transfer("POST", message, deadline, skip_body);
      if (!response.is_success()) fail("HTTP status {}", response.status);
    } catch (const Error& error) {
      warn(fmt::format("did not take a message: {}", error.what()));
    }
  }

  std::optional<RpcMessage> exchange(const Json& request, Deadline deadline) override {
    request_deadline_ = deadline;
    const bool is_handshake = request.at("method").as_string() == "initialize";
    std::optional<RpcMessage> answer;
    std::optional<RpcMessage> stray_error;  // with no id. It counts only if no answer follows
    std::string body;
    EventStream stream;
    const auto read = [&](const hub::Response& response, std::string_view piece) {
      if (is_handshake && response.is_success()) join_session(response);
      if (!response.is_success() ||
          !lower_case(response.header("content-type")).starts_with("text/event-stream")) {
        if (body.append(piece).size() > kMaxMessageBytes)
          fail("the server sent a reply longer than the limit of {} bytes", kMaxMessageBytes);
        return true;
      }
      for (const std::string& event : stream.add(piece))
        if (!answer) {
          answer = receive(event);
          if (!answer && !stray_error) stray_error = error_in(event);
        }
      return !answer;
    };
    hub::Response response;
    try {
      response = transfer("POST", request, deadline, read);
    } catch (const hub::TimedOut&) {
      if (time_until(deadline) > Seconds(1)) throw;  // it could not connect
      return std::nullopt;
    }
    if (!response.is_success()) refuse(response, body);
    if (!answer) answer = stray_error ? stray_error : answer_in(body);
    if (!answer)
      fail("the server's reply, of type '{:.60}', ended without an answer",
           response.header("content-type"));
    const Json* version = answer->body.find("protocolVersion");
    if (is_handshake && version != nullptr && version->is_string()) version_ = version->as_string();
    return answer;
  }

  std::optional<RpcMessage> answer_in(std::string_view text) {
    if (std::optional<RpcMessage> error = error_in(text)) return error;
    return receive(text);
  }

  void join_session(const hub::Response& response) {
    const std::string id = response.header("mcp-session-id");
    if (!fits_in_header(id)) fail("the server's session id is not printable ASCII");
    session_ = id;
  }

  [[noreturn]] void refuse(const hub::Response& response, std::string_view body) {
    // The specification has 404 for a session that has ended, and many servers answer 400.
    broken_ = !session_.empty() && (response.status == 404 || response.status == 400);
    const std::string what =
        fmt::format("the server answered with HTTP status {}", response.status);
    if (const std::optional<RpcMessage> error = error_in(body))
      throw RpcRefusal(fmt::format("{}: {:.200}", what, error->text));
    if (response.status == 401 || response.status == 403)
      fail("{}; check the Authorization in its \"headers\"", what);
    throw Error(what);
  }

  std::vector<std::string> headers_for(const Json& message) const {
    std::map<std::string, std::string> headers = own_headers_;
    headers["accept"] = "application/json, text/event-stream";
    headers["content-type"] = "application/json";
    const auto add = [&headers](const char* name, const std::string& value) {
      if (!value.empty() && fits_in_header(value)) headers[name] = value;
    };
    add("mcp-session-id", session_);
    add("mcp-protocol-version", version_);
    // The version that has no handshake repeats parts of each request in its headers.
    const Json* params = message.find("params");
    if (const Json* meta = params != nullptr ? params->find("_meta") : nullptr) {
      add("mcp-protocol-version", meta->at("io.modelcontextprotocol/protocolVersion").as_string());
      add("mcp-method", message.at("method").as_string());
      if (const Json* name = params->find("name")) add("mcp-name", name->as_string());
    }
    std::vector<std::string> lines;
    lines.reserve(headers.size());
    // "name;" is libcurl's way to send an empty value.
    for (const auto& [name, value] : headers)
      lines.push_back(value.empty() ? name + ';' : fmt::format("{}: {}", name, value));
    return lines;
  }

  // Only 307 and 308 say that the request was not acted on. Neither a header nor a call goes to an
  // origin that the user did not name.
  hub::Response transfer(const char* method, const Json& message, Deadline deadline,
                         const hub::BodyReader& read) const {
    hub::Upload upload{method, headers_for(message), message.is_null() ? "" : message.dump(), {}};
    const auto read_unless_moved = [&read](const hub::Response& response, std::string_view piece) {
      return response.status / 100 != 3 && read(response, piece);
    };
    hub::Url url = url_;
    for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
      upload.timeout = time_until(deadline);
      hub::Response response = hub::upload(url, upload, read_unless_moved);
      if (response.status / 100 != 3) return response;
      const std::string location = response.header("location");
      std::optional<hub::Url> next = hub::Url::parse(location, url.text);
      if (location.empty() || !next)
        fail("the server redirects to something that is not an http or https URL");
      if (next->origin != url_.origin)
        fail("the server redirects to another origin, {}; give that address if you trust it",
             next->origin);
      if (response.status != 307 && response.status != 308)
        fail("the server redirects with HTTP status {}; expected 307 or 308", response.status);
      url = std::move(*next);
    }
    fail("the server redirects more than the limit of {} times", kMaxRedirects);
  }

  hub::Url url_;
  std::map<std::string, std::string> own_headers_;
  std::string session_;
  std::string version_;
  Deadline request_deadline_;
  bool broken_ = false;
};

}  // namespace

std::unique_ptr<RpcChannel> open_channel(const Endpoint& endpoint, OnWarning warn) {
  return std::make_unique<HttpChannel>(endpoint, std::move(warn));
}

}  // namespace needle::act
