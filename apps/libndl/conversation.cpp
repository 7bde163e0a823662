#include "conversation.h"

#include "needle/api/envelope.h"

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

Conversation::Input input_of(const Conversation& conversation, const char* text,
                             const std::optional<std::string>& role) {
  if (role == "user") return {text};
  Conversation::Input input = conversation.interpret(text);
  if (role == "tool" && !input.is_tool_result)
    throw StatusError(NDL_BAD_STATE,
                      "a result must be JSON, and follow a turn that delivered a call");
  return input;
}

std::shared_ptr<Events> start_asking(ndl_conversation* handle, const char* input,
                                     const char* options) {
  return start_turn(handle, [&] {
    return read_options(options, [&](api::Fields& fields) {
      const std::optional<std::string> role = fields.optional_text("role");
      if (role && role != "user" && role != "tool")
        fields.refuse("role", fmt::format("found '{:.60}'; expected user or tool", *role));
      return TurnRequest{input_of(handle->conversation, not_null(input, "input"), role),
                         api::read_turn_settings(fields, handle->defaults)};
    });
  });
}

Events::Text next_text(ndl_conversation& handle, const std::shared_ptr<Events>& events) {
  std::variant<Events::Text, Reply> event = next_event(handle, events);
  if (auto* text = std::get_if<Events::Text>(&event)) return std::move(*text);
  return {NDL_ENVELOPE, api::envelope_of(std::get<Reply>(event)).dump()};
}

}  // namespace

std::shared_ptr<Events> start_turn(ndl_conversation* handle,
                                   const std::function<TurnRequest()>& prepare) {
  const std::unique_lock lock = lock_between_turns(handle);
  TurnRequest turn = prepare();
  auto events = std::make_shared<Events>();
  // A call is not streamed, since it may yet be withheld.
  turn.decoding.on_text = [events](Part part, std::string_view text) {
    if (part == Part::reasoning || part == Part::prose)
      events->add(Events::Text(part == Part::reasoning ? NDL_REASONING : NDL_PROSE, text));
  };
  const std::shared_ptr<Job> job =
      handle->conversation.start(std::move(turn.input), turn.decoding,
                                 [events](Reply reply) { events->add(std::move(reply)); });
  job->on_failure = [events](const std::exception_ptr& failure) { events->add(failure); };
  handle->loaded->shared.submit(job);
  handle->job = job;
  handle->is_cancelled = false;
  return handle->events = events;
}

std::variant<Events::Text, Reply> next_event(ndl_conversation& handle,
                                             const std::shared_ptr<Events>& events) {
  handle.loaded->shared.advance([&] { return !events->empty(); });
  std::optional<Events::Event> event = events->take();
  if (!event) return Events::Text(NDL_WORKING, "");
  if (auto* text = std::get_if<Events::Text>(&*event)) return std::move(*text);
  {
    const std::lock_guard lock(handle.mutex);
    if (handle.events == events) handle.events.reset();
  }
  if (const auto* failure = std::get_if<std::exception_ptr>(&*event))
    std::rethrow_exception(*failure);
  auto& reply = std::get<Reply>(*event);
  if (handle.loaded->warning_about != nullptr && handle.toolbox)
    if (std::optional<std::string> warning =
            handle.loaded->warning_about(handle.toolbox->list().tools))
      reply.warnings.push_back(std::move(*warning));
  return std::move(reply);
}

void cancel_turn(ndl_conversation& handle, const std::shared_ptr<Events>& events) {
  const std::lock_guard lock(handle.mutex);
  if (!handle.events || (events && events != handle.events) ||
      std::exchange(handle.is_cancelled, true))
    return;
  if (const std::shared_ptr<Job> job = handle.job.lock()) handle.loaded->shared.cancel(*job);
  guarded(nullptr, [&] {
    if (handle.events->cancel()) handle.conversation.pop_turn();
  });
}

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
                                  toolbox,
                                  {loaded.engine, toolbox, std::move(read.system)},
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
    const std::shared_ptr<Events> turn = start_asking(conversation, input, options);
    while (result == nullptr)
      if (const auto [event, text] = next_text(*conversation, turn); event == NDL_ENVELOPE)
        result = new_string(text);
  });
}

ndl_status ndl_start(ndl_conversation* conversation, const char* input, const char* options,
                     char** error) {
  return guarded(error, [&] { start_asking(conversation, input, options); });
}

ndl_status ndl_next(ndl_conversation* conversation, ndl_event* event, char** text, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(text, "text");
    *not_null(event, "event") = NDL_WORKING;
    std::unique_lock lock(not_null(conversation, "conversation")->mutex);
    const std::shared_ptr<Events> turn = conversation->events;
    lock.unlock();
    if (!turn) throw StatusError(NDL_BAD_STATE, "no turn is under way; call ndl_start first");
    const auto [kind, said] = next_text(*conversation, turn);
    if (kind != NDL_WORKING) result = new_string(said);
    *event = kind;
  });
}

void ndl_cancel(ndl_conversation* conversation) {
  if (conversation != nullptr) cancel_turn(*conversation, nullptr);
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
