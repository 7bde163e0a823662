// JSON-RPC with a child, a message on each line.
#include <algorithm>

#include "rpc_channel.h"

namespace needle::act {
namespace {

class StdioChannel final : public RpcChannel {
 public:
  StdioChannel(const Program& program, OnWarning warn)
      : RpcChannel(std::move(warn)), child_(program) {}

  // Closes the server's stdin, and gives it time to leave before any signal is sent.
  ~StdioChannel() override {
    if (broken_) return;
    child_.end_input();
    const Deadline deadline = after(kTimeToLeave);
    // Its last words must not block it.
    while (child_.read(received_, deadline) == Child::Event::output) received_.clear();
    child_.wait_for_exit(deadline);
  }

  bool is_open() override { return !broken_ && !child_.has_exited(); }

 private:
  void send(const Json& message) override {
    if (child_.unwritten() > kMaxMessageBytes)
      broken_ = true;
    else
      child_.write(message.dump() + '\n');
  }

  std::optional<RpcMessage> exchange(const Json& request, Deadline deadline) override {
    send(request);
    while (!broken_) {
      const std::optional<std::string> line = next_line(deadline);
      if (!line) return std::nullopt;
      if (std::optional<RpcMessage> answer = receive(*line)) return answer;
    }
    break_off("does not read its input");
  }

  // Empty if the deadline passes.
  std::optional<std::string> next_line(Deadline deadline) {
    for (std::size_t searched = line_start_;;) {
      const std::size_t end = std::min(received_.find('\n', searched), received_.size());
      if (end - line_start_ > kMaxMessageBytes)
        break_off(fmt::format("sent a line longer than the limit of {} bytes", kMaxMessageBytes));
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

  [[noreturn]] void break_off(std::string_view why) {
    broken_ = true;
    fail("the server {}", why);
  }

  Child child_;
  std::string received_;
  std::size_t line_start_ = 0;  // in received_
  bool broken_ = false;
};

}  // namespace

std::unique_ptr<RpcChannel> open_channel(const Program& program, OnWarning warn) {
  return std::make_unique<StdioChannel>(program, std::move(warn));
}

}  // namespace needle::act
