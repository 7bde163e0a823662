#include "rpc_channel.h"

#include <algorithm>

#include "needle/formats/text/ascii.h"

namespace needle::act {
namespace {

constexpr int kMethodNotFound = -32601;

Json message_of(Json::Object members) {
  members.insert(members.begin(), {"jsonrpc", "2.0"});
  return members;
}

// For text that cannot be read as a message.
bool seems_to_answer(std::string_view text, std::int64_t id) {
  const auto has = [text](std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (!trimmed(text).starts_with('{') ||
      !(has(R"("result")") || has(R"("error")") || has(R"("jsonrpc")")) || has(R"("method")"))
    return false;
  constexpr std::string_view kKey = R"("id")";
  for (std::size_t at = text.find(kKey); at != std::string_view::npos;
       at = text.find(kKey, at + 1)) {
    std::string_view value = text.substr(at + kKey.size(), 40);
    value.remove_prefix(std::min(value.find_first_not_of(": \t\""), value.size()));
    if (value.substr(0, value.find_first_not_of("0123456789")) == std::to_string(id)) return true;
  }
  return false;
}

}  // namespace

Json RpcChannel::request(std::string_view method, Json params, Seconds timeout) {
  std::optional<RpcMessage> answer =
      exchange(message_of({{"id", ++last_id_}, {"method", method}, {"params", std::move(params)}}),
               after(timeout));
  if (!answer)
    throw RpcTimeout(
        fmt::format("the server did not answer {} in {:.3g} s", method, timeout.count()));
  if (answer->kind == RpcMessage::Kind::error)
    throw RpcRefusal(fmt::format("the server refused {}: {}", method, answer->text));
  return std::move(answer->body);
}

void RpcChannel::notify(std::string_view method, Json params) {
  send(message_of({{"method", method}, {"params", std::move(params)}}));
}

void RpcChannel::cancel(std::string_view reason) {
  notify("notifications/cancelled", Json::Object{{"requestId", last_id_}, {"reason", reason}});
}

std::optional<RpcMessage> RpcChannel::receive(std::string_view text) {
  std::optional<RpcMessage> answer;
  for (RpcMessage& message : messages_in(text)) {
    if (answers_last_request(message))
      answer = std::move(message);
    else
      handle_unasked(message);
  }
  return answer;
}

// Many servers print a banner or a log on stdout, though the specification forbids it.
std::vector<RpcMessage> RpcChannel::messages_in(std::string_view text) {
  if (trimmed(text).empty()) return {};
  // What is printed with no line feed runs into the next message.
  if (const std::size_t start = text.find(R"({"jsonrpc")");
      start != text.npos && !trimmed(text).starts_with('{') && !trimmed(text).starts_with('['))
    text.remove_prefix(start);
  try {
    return read_rpc_line(text);
  } catch (const Error& error) {
    if (seems_to_answer(text, last_id_))
      fail("the server answered, but its answer cannot be read: {}", error.what());
    if (!std::exchange(warned_of_noise_, true))
      warn_(fmt::format("lines that are not JSON-RPC are skipped; the first is '{}' ({})",
                        text.substr(0, 80), error.what()));
    return {};
  }
}

bool RpcChannel::answers_last_request(const RpcMessage& message) const {
  if (message.kind != RpcMessage::Kind::result && message.kind != RpcMessage::Kind::error)
    return false;
  const std::string id = message.id.is_string() ? message.id.as_string() : message.id.dump();
  return id == std::to_string(last_id_) || id == fmt::format("{}.0", last_id_);
}

// Progress, logs, and late answers to cancelled requests need nothing done.
void RpcChannel::handle_unasked(const RpcMessage& message) {
  if (message.kind == RpcMessage::Kind::request && message.text == "ping") {
    send(message_of({{"id", message.id}, {"result", Json::Object()}}));
  } else if (message.kind == RpcMessage::Kind::request) {
    send(message_of(
        {{"id", message.id},
         {"error", Json::Object{{"code", kMethodNotFound}, {"message", "Method not found"}}}}));
  } else if (message.kind == RpcMessage::Kind::error && message.id.is_null()) {
    if (!std::exchange(warned_of_error_, true))
      warn_(fmt::format("sent an error that answers no request: {:.200}", message.text));
  } else if (message.text == "notifications/tools/list_changed" &&
             !std::exchange(warned_of_change_, true)) {
    warn_("its tools have changed, but those that it first listed stay in use");
  }
}

}  // namespace needle::act
