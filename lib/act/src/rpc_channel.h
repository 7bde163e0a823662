#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "child.h"
#include "needle/act/mcp_client.h"
#include "needle/act/mcp_messages.h"

namespace needle::act {

// The server answered, with an error.
struct RpcRefusal : Error {
  using Error::Error;
};

// The server may still be working on the request.
struct RpcTimeout : Error {
  using Error::Error;
};

// JSON-RPC with a child, a message on each line, and one request of ours at a time.
class RpcChannel {
 public:
  static constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;

  RpcChannel(const Program& program, OnWarning warn) : child_(program), warn_(std::move(warn)) {}
  // Closes the server's stdin, and gives it time to leave before any signal is sent.
  ~RpcChannel();

  // Returns the result, and meanwhile answers the server's own requests. After an Error that is
  // neither of the two above, the channel is no longer open.
  Json request(std::string_view method, Json params, Seconds timeout);
  void notify(std::string_view method, Json params);

  // Tells the server that the last request's result is no longer wanted.
  void cancel(std::string_view reason);

  bool is_open() { return !broken_ && !child_.has_exited(); }

 private:
  void send(Json::Object members);
  std::optional<std::string> next_line(Deadline deadline);
  std::vector<RpcMessage> messages_in(const std::string& line);
  bool answers_last_request(const RpcMessage& message) const;
  void handle_unasked(const RpcMessage& message);
  [[noreturn]] void break_off(std::string_view why);

  Child child_;
  OnWarning warn_;
  std::string received_;
  std::size_t line_start_ = 0;  // in received_
  std::int64_t last_id_ = 0;
  bool broken_ = false;
  bool warned_of_noise_ = false;
  bool warned_of_change_ = false;
};

}  // namespace needle::act
