// The routes of OpenAI's API that run the model.
#include "needle/chat/prompt.h"
#include "serve/backend.h"

namespace needle::cli::serve {
namespace {

// Agent frameworks bring long system texts of their own, which their users cannot easily shorten.
bool crowds_out_the_request(const LanguageModel& model, const api::ChatRequest& request) {
  if (!request.history.system) return false;
  std::size_t length = 0;
  try {
    length = chat::turn_prompt(model, request.history.input, true).ids.size();
    length += chat::prefix_prompt(model, request.system, "[]").ids.size();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::context_overflow) throw;
    return length > 0;  // otherwise it is the request that is too long
  }
  return length >= model.geometry().max_seq_len;
}

// Running out of tokens has a shape in these APIs, and no other failure has.
void expect_answer(const api::ChatRequest& request, const Reply& reply) {
  if (reply.succeeded() || reply.failure == Failure::truncated) return;
  HttpError error = HttpError::of(reply.failure, reply.error);
  if (reply.failure == Failure::context_overflow) error.param = request.history_key;
  throw std::move(error);
}

// Token ids are refused with any other number, since a client's are those of another tokenizer.
std::vector<std::string> texts_in(const Json& input) {
  if (!input.is_array()) return {input.as_string()};
  constexpr std::size_t kMaxInputs = 2048;
  check_range("the number of texts", input.as_array().size(), 1, kMaxInputs);
  std::vector<std::string> texts;
  for (const Json& text : input.as_array()) texts.push_back(text.as_string());
  return texts;
}

}  // namespace

void Backend::answer(const Respond& respond, const std::shared_ptr<const api::ChatRequest>& request,
                     const std::shared_ptr<api::Response>& response) {
  for (const std::string& warning : request->history.warnings) respond->warn(warning);
  respond->warn_of_unread(request->unread);
  const bool drops_system = crowds_out_the_request(engine_.model(), *request);
  if (drops_system)
    respond->warn("the system text was left out: with it, the request does not fit in the context");

  // A stream begins with the answer, so that until then a refusal can have its own status.
  DecodeOptions decoding = request->decoding;
  if (request->streams)
    decoding.on_text = [respond, response](Part part, std::string_view text) {
      respond->send_events(response->text_events(part, text));
    };
  const auto send = [=](const Reply& reply) {
    expect_answer(*request, reply);
    if (request->streams)
      respond->send_events(response->last_events(reply), true);
    else
      respond->send(response->whole(reply));
  };
  with_toolbox(respond, request->tools, request->tools_key, [=, this](const auto& toolbox) {
    Conversation conversation(engine_, toolbox, drops_system ? "" : request->system);
    request->history.append_to(conversation);
    shared_.submit(for_client(respond, conversation.start(request->history.input, decoding,
                                                          on_reply(respond, toolbox, send))));
  });
}

void Backend::chat_completions(const Respond& respond, const Json& body) {
  const auto request =
      std::make_shared<const api::ChatRequest>(api::read_chat_request(defaults_, body));
  answer(respond, request, api::chat_response(request, name_, engine_.model()));
}

void Backend::responses(const Respond& respond, const Json& body) {
  const auto request =
      std::make_shared<const api::ChatRequest>(api::read_responses_request(defaults_, body));
  answer(respond, request, api::item_response(request, name_, engine_.model()));
}

void Backend::embeddings(const Respond& respond, const Json& body) {
  api::Fields fields(body);
  const std::vector<std::string> texts = fields.require("input", texts_in);
  const std::optional<std::size_t> dimensions = fields.count("dimensions", 1);
  const std::string format = fields.optional_text("encoding_format").value_or("float");
  if (format != "float" && format != "base64")
    fields.refuse("encoding_format",
                  fmt::format("found '{:.60}'; expected float or base64", format));
  if (dimensions && dimensions != engine_.embedding_size())
    fields.refuse("dimensions", fmt::format("found {}; this model's vectors have {}", *dimensions,
                                            engine_.embedding_size()));
  for (const char* label : {"model", "user"}) fields.find(label);
  respond->warn_of_unread(fields.unread());

  const auto send = [this, respond, is_base64 = format == "base64"](const Embeddings& done) {
    Json::Array data;
    for (const std::vector<float>& vector : done.vectors)
      data.emplace_back(Json::Object{
          {"object", "embedding"},
          {"index", data.size()},
          {"embedding",
           is_base64 ? Json(http::base64(text_of(bytes_of(std::span(vector))))) : Json(vector)}});
    Json response = Json::Object{{"object", "list"}, {"model", name_}};
    response.set("data", std::move(data));
    response.set("usage",
                 Json::Object{{"prompt_tokens", done.tokens}, {"total_tokens", done.tokens}});
    if (!respond->warnings().empty())
      response.set("needle", Json::Object{{"warnings", respond->warnings()}});
    respond->send(response);
  };
  shared_.submit(for_client(respond, engine_.embedding(texts, send)));
}

}  // namespace needle::cli::serve
