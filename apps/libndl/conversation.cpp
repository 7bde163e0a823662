#include <mutex>

#include "model.h"

struct ndl_conversation {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<needle::ndl::Runtime> runtime;
  std::shared_ptr<needle::Conversation> conversation;
  needle::DecodeOptions defaults;

  std::mutex mutex;  // for the rest. It is not held during a pass, so that a turn can be cancelled
  std::shared_ptr<needle::chat::SharedEngine::Turn> turn;  // until its last event is taken
  bool is_cancelled = false;
};

namespace needle::ndl {
namespace {

using chat::SharedEngine;
using TurnPointer = std::shared_ptr<SharedEngine::Turn>;

// The lock keeps a turn from starting.
std::unique_lock<std::mutex> lock_between_turns(ndl_conversation* handle) {
  std::unique_lock lock(not_null(handle, "conversation")->mutex);
  if (handle->turn && !handle->is_cancelled)
    throw StatusError(NDL_BAD_STATE, "a turn is under way; finish it with ndl_next, or cancel it");
  return lock;
}

template <typename Use>
ndl_status between_turns(ndl_conversation* handle, char** error, Use use) {
  return guarded(error, [&] {
    const std::unique_lock lock = lock_between_turns(handle);
    handle->runtime->engine.alone([&](Engine& /*engine*/) { use(*handle->conversation); });
  });
}

TurnPointer start_turn(ndl_conversation* handle, const char* input, const char* options) {
  const std::unique_lock lock = lock_between_turns(handle);
  DecodeOptions decoding = read_options(
      options, [&](chat::Fields& fields) { return read_decode_options(fields, handle->defaults); });
  handle->turn = handle->runtime->engine.start(handle->conversation, not_null(input, "input"),
                                               std::move(decoding));
  handle->is_cancelled = false;
  return handle->turn;
}

void end_turn(ndl_conversation& handle, const TurnPointer& turn) {
  const std::lock_guard lock(handle.mutex);
  if (handle.turn == turn) handle.turn.reset();
}

std::pair<ndl_event, std::string> next_event(ndl_conversation& handle, const TurnPointer& turn) {
  try {
    SharedEngine::Event event = handle.runtime->engine.next(*turn);
    if (std::holds_alternative<SharedEngine::Cancelled>(event))
      throw StatusError(NDL_CANCELLED, "the turn was cancelled");
    if (auto* text = std::get_if<SharedEngine::Text>(&event))
      return {text->part == Part::reasoning ? NDL_REASONING : NDL_PROSE, std::move(text->text)};
    const Reply* reply = std::get_if<Reply>(&event);
    if (reply == nullptr) return {NDL_WORKING, ""};
    end_turn(handle, turn);
    return {NDL_ENVELOPE, reply->envelope().dump()};
  } catch (...) {
    end_turn(handle, turn);
    throw;
  }
}

}  // namespace

}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

ndl_status ndl_conversation_new(ndl_model* model, const char* options,
                                ndl_conversation** conversation, char** error) {
  return guarded(error, [&] {
    ndl_conversation*& result = result_at(conversation, "conversation");
    Runtime& runtime = *not_null(model, "model")->runtime;
    ConversationOptions read = read_options(options, [&](chat::Fields& fields) {
      return read_conversation_options(fields, runtime.weights->model().archive());
    });
    std::shared_ptr<Toolbox> toolbox;
    if (read.tools)
      toolbox =
          blaming(NDL_BAD_TOOLS, [&] { return runtime.toolboxes.get(*read.tools, read.toolbox); });
    auto started = runtime.engine.alone([&](Engine& engine) {
      return std::make_shared<Conversation>(engine, std::move(toolbox), std::move(read.system));
    });
    result = new ndl_conversation{model->runtime, std::move(started), std::move(read.decoding)};
  });
}

ndl_status ndl_warm_up(ndl_conversation* conversation, size_t* tokens, char** error) {
  return between_turns(conversation, error, [&](Conversation& held) {
    const std::size_t length = held.warm_up(conversation->defaults);
    if (tokens != nullptr) *tokens = length;
  });
}

ndl_status ndl_ask(ndl_conversation* conversation, const char* input, const char* options,
                   char** envelope, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(envelope, "envelope");
    const TurnPointer turn = start_turn(conversation, input, options);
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
    const TurnPointer turn = conversation->turn;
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
  if (conversation->turn) conversation->runtime->engine.cancel(*conversation->turn);
  conversation->is_cancelled = true;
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
  conversation->runtime->engine.alone([&](Engine& /*engine*/) {
    conversation->turn.reset();
    conversation->conversation.reset();
  });
  delete conversation;
}
