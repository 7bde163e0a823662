#include "needle/chat/conversation.h"

#include <deque>
#include <mutex>
#include <utility>
#include <variant>

#include "model.h"
#include "needle/api/envelope.h"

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
namespace {

std::unique_lock<std::mutex> lock_if_no_turn(ndl_conversation& handle) {
  std::unique_lock lock(handle.mutex);
  if (handle.events && !handle.is_cancelled)
    throw StatusError(NDL_BAD_STATE, "a turn is under way; finish it with ndl_next, or cancel it");
  return lock;
}

// The lock keeps a turn from starting.
std::unique_lock<std::mutex> lock_between_turns(ndl_conversation* handle) {
  const std::lock_guard after_warm_up(not_null(handle, "conversation")->warming_up);
  return lock_if_no_turn(*handle);
}

template <typename Use>
ndl_status between_turns(ndl_conversation* handle, char** error, Use use) {
  return guarded(error, [&] {
    const std::unique_lock lock = lock_between_turns(handle);
    use(handle->conversation);
  });
}

std::shared_ptr<Events> start_turn(ndl_conversation* handle, const char* input,
                                   const char* options) {
  const std::unique_lock lock = lock_between_turns(handle);
  DecodeOptions decoding = read_options(options, [&](api::Fields& fields) {
    return api::read_turn_settings(fields, handle->defaults);
  });
  auto events = std::make_shared<Events>();
  // A call is not streamed, since it may yet be withheld.
  decoding.on_text = [events](Part part, std::string_view text) {
    if (part == Part::reasoning || part == Part::prose)
      events->add(Events::Text(part == Part::reasoning ? NDL_REASONING : NDL_PROSE, text));
  };
  Conversation& conversation = handle->conversation;
  const std::shared_ptr<Job> job =
      conversation.start(conversation.interpret(not_null(input, "input")), decoding,
                         [events](Reply reply) { events->add(std::move(reply)); });
  job->on_failure = [events](const std::exception_ptr& failure) { events->add(failure); };
  handle->loaded->shared.submit(job);
  handle->job = job;
  handle->is_cancelled = false;
  return handle->events = events;
}

// It waits for one pass at most.
Events::Text next_event(ndl_conversation& handle, const std::shared_ptr<Events>& events) {
  handle.loaded->shared.advance([&] { return !events->empty(); });
  std::optional<Events::Event> event = events->take();
  if (!event) return {NDL_WORKING, ""};
  if (auto* text = std::get_if<Events::Text>(&*event)) return std::move(*text);
  {
    const std::lock_guard lock(handle.mutex);
    if (handle.events == events) handle.events.reset();
  }
  if (const auto* failure = std::get_if<std::exception_ptr>(&*event))
    std::rethrow_exception(*failure);
  return {NDL_ENVELOPE, api::envelope_of(std::get<Reply>(*event)).dump()};
}

}  // namespace

}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

ndl_status ndl_conversation_new(ndl_model* model, const char* options,
                                ndl_conversation** conversation, char** error) {
  return guarded(error, [&] {
    ndl_conversation*& result = result_at(conversation, "conversation");
    LoadedModel& loaded = *not_null(model, "model")->loaded;
    ConversationOptions read = read_options(options, [&](api::Fields& fields) {
      return read_conversation_options(fields, loaded.weights->model().archive());
    });
    std::shared_ptr<const Toolbox> toolbox;
    if (read.tools)
      toolbox = blaming(NDL_BAD_TOOLS, [&] {
        return loaded.toolboxes.get(read.tools->list, read.tools->options);
      });
    result = new ndl_conversation{model->loaded,
                                  {loaded.engine, std::move(toolbox), std::move(read.system)},
                                  std::move(read.decoding)};
  });
}

ndl_status ndl_warm_up(ndl_conversation* conversation, size_t* tokens, char** error) {
  return guarded(error, [&] {
    const std::lock_guard warming_up(not_null(conversation, "conversation")->warming_up);
    lock_if_no_turn(*conversation).unlock();
    conversation->loaded->shared.run(conversation->conversation.start_warm_up(
        conversation->defaults, [tokens](std::size_t length) {
          if (tokens != nullptr) *tokens = length;
        }));
  });
}

ndl_status ndl_ask(ndl_conversation* conversation, const char* input, const char* options,
                   char** envelope, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(envelope, "envelope");
    const std::shared_ptr<Events> turn = start_turn(conversation, input, options);
    while (result == nullptr)
      if (const auto [event, text] = next_event(*conversation, turn); event == NDL_ENVELOPE)
        result = new_string(text);
  });
}

ndl_status ndl_start(ndl_conversation* conversation, const char* input, const char* options,
                     char** error) {
  return guarded(error, [&] { start_turn(conversation, input, options); });
}

ndl_status ndl_next(ndl_conversation* conversation, ndl_event* event, char** text, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(text, "text");
    *not_null(event, "event") = NDL_WORKING;
    std::unique_lock lock(not_null(conversation, "conversation")->mutex);
    const std::shared_ptr<Events> turn = conversation->events;
    lock.unlock();
    if (!turn) throw StatusError(NDL_BAD_STATE, "no turn is under way; call ndl_start first");
    const auto [kind, said] = next_event(*conversation, turn);
    if (kind != NDL_WORKING) result = new_string(said);
    *event = kind;
  });
}

void ndl_cancel(ndl_conversation* conversation) {
  if (conversation == nullptr) return;
  const std::lock_guard lock(conversation->mutex);
  if (!conversation->events || std::exchange(conversation->is_cancelled, true)) return;
  if (const std::shared_ptr<Job> job = conversation->job.lock())
    conversation->loaded->shared.cancel(*job);
  guarded(nullptr, [&] {
    if (conversation->events->cancel()) conversation->conversation.pop_turn();
  });
}

ndl_status ndl_undo(ndl_conversation* conversation, char** error) {
  return between_turns(conversation, error, [](Conversation& held) { held.pop_turn(); });
}

ndl_status ndl_reset(ndl_conversation* conversation, char** error) {
  return between_turns(conversation, error, [](Conversation& held) { held.reset(); });
}

void ndl_conversation_free(ndl_conversation* conversation) {
  if (conversation == nullptr) return;
  ndl_cancel(conversation);
  delete conversation;
}
