#include "serve/chat_response.h"
#include "serve/openai.h"

namespace needle::cli::serve {
namespace {

void answer(Backend& backend, const Respond& respond,
            const std::shared_ptr<const ChatRequest>& request,
            const std::shared_ptr<Toolbox>& toolbox) {
  const auto response = std::make_shared<ChatResponse>(request, backend.model_name());

  // A stream begins with the answer, so that until then a refusal can have its own status.
  DecodeOptions decoding = request->decoding;
  if (request->streams)
    decoding.on_text = [respond, response](Part part, std::string_view text) {
      respond->send_events(response->text_events(part, text));
    };
  const auto on_reply = backend.on_reply(respond, toolbox, [=](const Reply& reply) {
    expect_answer(reply);
    if (request->streams)
      respond->send_events(response->last_events(reply), true);
    else
      respond->send(response->whole(reply));
  });

  // A long history is tokenised here, and not on the engine's thread.
  const auto conversation =
      std::make_shared<Conversation>(backend.engine(), toolbox, request->system);
  for (const chat::ChatHistory::Answered& turn : request->history.turns)
    conversation->append_turn(turn.input, turn.prose, turn.calls, turn.reasoning);
  backend.submit(respond, [=](Engine& /*engine*/) {
    return conversation->start(request->history.input, decoding, on_reply);
  });
}

}  // namespace

void chat_completions(Backend& backend, const Respond& respond, const Json& body) {
  const auto request =
      std::make_shared<const ChatRequest>(read_chat_request(backend.defaults(), body));
  backend.with_toolbox(respond, request->tools, [&backend, respond, request](const auto& toolbox) {
    answer(backend, respond, request, toolbox);
  });
}

}  // namespace needle::cli::serve
