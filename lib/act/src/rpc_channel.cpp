#include "rpc_channel.h"

#include <algorithm>

#include "needle/formats/text/ascii.h"

namespace needle::act {
namespace {

constexpr Seconds kTimeToLeave{2};
constexpr int kMethodNotFound = -32601;

}  // namespace

RpcChannel::~RpcChannel() {
  if (broken_) return;
  child_.end_input();
  const Deadline deadline = after(kTimeToLeave);
  // Its last words must not block it.
  while (child_.read(received_, deadline) == Child::Event::output) received_.clear();
  child_.wait_for_exit(deadline);
}

Json RpcChannel::request(std::string_view method, Json params, Seconds timeout) {
  const Deadline deadline = after(timeout);
  send({{"id", ++last_id_}, {"method", method}, {"params", std::move(params)}});
  while (const std::optional<std::string> line = next_line(deadline)) {
    std::optional<RpcMessage> response;
    for (RpcMessage& message : messages_in(*line)) {
      if (answers_last_request(message))
        response = std::move(message);
      else
        handle_unasked(message);
    }
    if (!response) continue;
    if (response->kind == RpcMessage::Kind::error)
      throw RpcRefusal(fmt::format("the server refused {}: {}", method, response->text));
    return std::move(response->body);
  }
  throw RpcTimeout(
      fmt::format("the server did not answer {} in {:.3g} s", method, timeout.count()));
}

void RpcChannel::notify(std::string_view method, Json params) {
  send({{"method", method}, {"params", std::move(params)}});
}

void RpcChannel::cancel(std::string_view reason) {
  notify("notifications/cancelled", Json::Object{{"requestId", last_id_}, {"reason", reason}});
}

void RpcChannel::send(Json::Object members) {
  members.insert(members.begin(), {"jsonrpc", "2.0"});
  child_.write(Json(std::move(members)).dump() + '\n');
}

// Empty if the deadline passes.
std::optional<std::string> RpcChannel::next_line(Deadline deadline) {
  for (std::size_t searched = line_start_;;) {
    const std::size_t end = std::min(received_.find('\n', searched), received_.size());
    if (end - line_start_ > kMaxLineBytes)
      break_off(fmt::format("sent a line longer than the limit of {} bytes", kMaxLineBytes));
    if (end < received_.size()) {
      const std::size_t start = std::exchange(line_start_, end + 1);
      return received_.substr(start, end - start);
    }
    received_.erase(0, std::exchange(line_start_, 0));
    searched = received_.size();
    const Child::Event event = child_.read(received_, deadline);
    if (event == Child::Event::timed_out) return std::nullopt;
    if (event == Child::Event::ended)
      break_off(child_.wait_for_exit(after(kTimeToLeave)) ? child_.how_it_ended()
                                                          : "closed its output");
  }
}

// Many servers print a banner or a log on stdout, though the specification forbids it.
std::vector<RpcMessage> RpcChannel::messages_in(const std::string& line) {
  if (trimmed(line).empty()) return {};
  try {
    return read_rpc_line(line);
  } catch (const Error& error) {
    if (!std::exchange(warned_of_noise_, true))
      warn_(fmt::format("lines that are not JSON-RPC are skipped; the first is '{}' ({})",
                        line.substr(0, 80), error.what()));
    return {};
  }
}

bool RpcChannel::answers_last_request(const RpcMessage& message) const {
  if (message.kind != RpcMessage::Kind::result && message.kind != RpcMessage::Kind::error)
    return false;
  return message.id.is_null() || message.id.dump() == std::to_string(last_id_);
}

// Progress, logs, and late answers to cancelled requests need nothing done.
void RpcChannel::handle_unasked(const RpcMessage& message) {
  if (child_.unwritten() > kMaxLineBytes) break_off("does not read its input");
  if (message.kind == RpcMessage::Kind::request && message.text == "ping") {
    send({{"id", message.id}, {"result", Json::Object()}});
  } else if (message.kind == RpcMessage::Kind::request) {
    send({{"id", message.id},
          {"error", Json::Object{{"code", kMethodNotFound}, {"message", "Method not found"}}}});
  } else if (message.text == "notifications/tools/list_changed" &&
             !std::exchange(warned_of_change_, true)) {
    warn_("its tools have changed, but those that it first listed stay in use");
  }
}

void RpcChannel::break_off(std::string_view why) {
  broken_ = true;
  fail("the server {}", why);
}

}  // namespace needle::act
