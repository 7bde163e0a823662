#include "serve/openai.h"

#include "serve/chat_response.h"
#include "serve/item_response.h"

namespace needle::cli::serve {
namespace {

// Agent frameworks bring long system texts of their own, which their users cannot easily shorten.
bool crowds_out_the_request(const LanguageModel& model, const ChatRequest& request) {
  if (!request.history.system) return false;
  std::size_t length = 0;
  try {
    length = chat::turn_prompt(model, request.history.input, true).ids.size();
    length += chat::prefix_prompt(model, request.system, "[]").ids.size();
  } catch (const chat::ContextOverflow&) {
    return length > 0;  // otherwise it is the request that is too long
  }
  return length >= model.geometry().max_seq_len;
}

template <typename Response>
void answer(Backend& backend, const Respond& respond,
            const std::shared_ptr<const ChatRequest>& request,
            const std::shared_ptr<Toolbox>& toolbox) {
  const auto response =
      std::make_shared<Response>(request, backend.model_name(), backend.engine().model());

  // A stream begins with the answer, so that until then a refusal can have its own status.
  DecodeOptions decoding = request->decoding;
  if (request->streams)
    decoding.on_text = [respond, response](Part part, std::string_view text) {
      respond->send_events(response->text_events(part, text));
    };
  const auto on_reply = backend.on_reply(respond, toolbox, [=](const Reply& reply) {
    expect_answer(*request, reply);
    if (request->streams)
      respond->send_events(response->last_events(reply), true);
    else
      respond->send(response->whole(reply));
  });

  // A long history is tokenised here, and not on the engine's thread.
  const bool drops_system = crowds_out_the_request(backend.engine().model(), *request);
  if (drops_system)
    respond->warn("the system text was left out: with it, the request does not fit in the context");
  const auto conversation = std::make_shared<Conversation>(backend.engine(), toolbox,
                                                           drops_system ? "" : request->system);
  for (const chat::ChatHistory::Answered& turn : request->history.turns)
    conversation->append_turn(turn.input, turn.prose, turn.calls, turn.reasoning);
  backend.submit(respond, [=](Engine& /*engine*/) {
    return conversation->start(request->history.input, decoding, on_reply);
  });
}

template <typename Response>
void start(Backend& backend, const Respond& respond, ChatRequest given) {
  const auto request = std::make_shared<const ChatRequest>(std::move(given));
  for (const std::string& warning : request->history.warnings) respond->warn(warning);
  respond->warn_of_unread(request->unread);
  backend.with_toolbox(respond, request->tools, [&backend, respond, request](const auto& toolbox) {
    answer<Response>(backend, respond, request, toolbox);
  });
}

}  // namespace

void chat_completions(Backend& backend, const Respond& respond, const Json& body) {
  start<ChatResponse>(backend, respond, read_chat_request(backend.defaults(), body));
}

void responses(Backend& backend, const Respond& respond, const Json& body) {
  start<ItemResponse>(backend, respond, read_responses_request(backend.defaults(), body));
}

}  // namespace needle::cli::serve
