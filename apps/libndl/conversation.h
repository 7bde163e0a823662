// A conversation's handle, and its turns.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <utility>
#include <variant>

#include "model.h"
#include "needle/chat/conversation.h"

namespace needle::ndl {

// What a turn has brought, and its caller has yet to take. Any thread that runs a pass adds to it.
class Events {
 public:
  using Text = std::pair<ndl_event, std::string>;
  using Event = std::variant<Text, Reply, std::exception_ptr>;  // the last is no Text

  void add(Event event) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(event));
  }
  bool empty() {
    const std::lock_guard lock(mutex_);
    return queue_.empty();
  }
  std::optional<Event> take() {
    const std::lock_guard lock(mutex_);
    if (queue_.empty()) return std::nullopt;
    Event event = std::move(queue_.front());
    queue_.pop_front();
    return event;
  }
  // Leaves only the news of that. Returns whether the reply was among them.
  bool cancel() {
    const std::lock_guard lock(mutex_);
    const bool had_reply = !queue_.empty() && std::holds_alternative<Reply>(queue_.back());
    queue_.assign(1, std::make_exception_ptr(StatusError(NDL_CANCELLED, "the turn was cancelled")));
    return had_reply;
  }

 private:
  std::mutex mutex_;
  std::deque<Event> queue_;
};

}  // namespace needle::ndl

struct ndl_conversation {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<needle::ndl::LoadedModel> loaded;
  std::shared_ptr<const needle::Toolbox> toolbox;  // null for raw text
  needle::Conversation conversation;
  needle::DecodeOptions defaults;

  // For the rest. It is not held while the model runs, so that ndl_cancel need not wait.
  std::mutex mutex;
  std::mutex warming_up;                        // is taken before it
  std::shared_ptr<needle::ndl::Events> events;  // until the last is taken
  std::weak_ptr<needle::Job> job;
  bool is_cancelled = false;
};

namespace needle::ndl {

struct TurnRequest {
  Conversation::Input input;
  DecodeOptions decoding;
};

// `prepare` is called once no other turn can start.
std::shared_ptr<Events> start_turn(ndl_conversation* handle,
                                   const std::function<TurnRequest()>& prepare);

// It waits for one pass at most. The reply comes last.
std::variant<Events::Text, Reply> next_event(ndl_conversation& handle,
                                             const std::shared_ptr<Events>& events);

// Drops that turn, if it is the one under way. A null stands for any.
void cancel_turn(ndl_conversation& handle, const std::shared_ptr<Events>& events);

}  // namespace needle::ndl
