#include "serve/chat_response.h"
#include "serve/openai.h"

namespace needle::cli::serve {

void chat_completions(Backend& backend, const Respond& respond, const Json& body) {
  const auto request = std::make_shared<const ChatRequest>(read_chat_request(backend, body));
  const auto response = std::make_shared<ChatResponse>(request, backend.model_name());

  // A stream begins with the answer, so that until then a refusal can have its own status.
  DecodeOptions decoding = request->decoding;
  if (request->streams)
    decoding.on_text = [respond, response](Part part, std::string_view text) {
      respond->send_events(response->text_events(part, text));
    };
  const auto on_reply = backend.on_reply(respond, request->toolbox, [=](const Reply& reply) {
    expect_answer(reply);
    if (request->streams)
      respond->send_events(response->last_events(reply), true);
    else
      respond->send(response->whole(reply));
  });

  backend.submit(respond, [=](Engine& engine) {
    Conversation conversation(engine, request->toolbox, request->system);
    for (const chat::ChatHistory::Answered& turn : request->history.turns)
      conversation.append_turn(turn.input, turn.prose, turn.calls, turn.reasoning);
    return conversation.start(request->history.input, decoding, on_reply);
  });
}

}  // namespace needle::cli::serve
