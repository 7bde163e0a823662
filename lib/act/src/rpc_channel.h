#pragma once

#include <cstdint>
#include <memory>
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

// JSON-RPC with a server, one request of ours at a time. A subclass carries the messages.
class RpcChannel {
 public:
  RpcChannel(const RpcChannel&) = delete;
  RpcChannel& operator=(const RpcChannel&) = delete;
  virtual ~RpcChannel() = default;

  // Returns the result, and meanwhile answers the server's own requests.
  Json request(std::string_view method, Json params, Seconds timeout);
  void notify(std::string_view method, Json params);

  // Tells the server that the last request's result is no longer wanted.
  void cancel(std::string_view reason);

  virtual bool is_open() = 0;
  // Whether the server may forget us, and we would learn it only from the next request.
  virtual bool can_expire() const { return false; }

 protected:
  static constexpr Seconds kTimeToLeave{2};

  explicit RpcChannel(OnWarning warn) : warn_(std::move(warn)) {}

  // Deals with the messages in `text`, and returns the one that answers the last request.
  std::optional<RpcMessage> receive(std::string_view text);
  void warn(const std::string& warning) const { warn_(warning); }

 private:
  // For a message that has no answer.
  virtual void send(const Json& message) = 0;
  // Empty if the deadline passes.
  virtual std::optional<RpcMessage> exchange(const Json& request, Deadline deadline) = 0;

  std::vector<RpcMessage> messages_in(std::string_view text);
  bool answers_last_request(const RpcMessage& message) const;
  void handle_unasked(const RpcMessage& message);

  OnWarning warn_;
  std::int64_t last_id_ = 0;
  bool warned_of_noise_ = false;
  bool warned_of_change_ = false;
  bool warned_of_error_ = false;
};

// Neither waits for the server.
std::unique_ptr<RpcChannel> open_channel(const Program& program, OnWarning warn);
std::unique_ptr<RpcChannel> open_channel(const Endpoint& endpoint, OnWarning warn);

}  // namespace needle::act
