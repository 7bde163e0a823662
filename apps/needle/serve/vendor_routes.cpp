// The vendor's POST /complete and POST /reset.
#include "needle/api/envelope.h"
#include "serve/backend.h"

namespace needle::cli::serve {
namespace {

using api::Fields;

std::string request_text(Fields& body, std::string_view key) {
  std::string text = body.text(key);
  if (text.empty()) body.refuse(key, "is empty");
  return text;
}

// The vendor's servers take any key, so refusing one could break a client that works with them.
Conversation::OnReply send_envelope(const Respond& respond, const Fields& body) {
  respond->warn_of_unread(body.unread());
  return [respond](const Reply& reply) {
    respond->send(api::envelope_of(reply),
                  reply.was_refused() ? HttpError::of(reply.failure, reply.error).status : 200);
  };
}

}  // namespace

void Backend::complete(const Respond& respond, const Json& body) {
  Fields fields(body);
  const bool has_input = fields.find("input") != nullptr;
  if (has_input == (fields.find("query") != nullptr))
    fail(
        R"(the body has {}; expected "input" for the next turn, or "query" for a request by itself)",
        has_input ? "both" : "neither");
  const DecodeOptions options =
      defaults_.decoding_for(api::read_turn_settings(fields, defaults_.decoding));

  if (has_input)
    next_turn(respond, fields, options);
  else
    lone_query(respond, fields, options);
}

void Backend::next_turn(const Respond& respond, Fields& body, const DecodeOptions& options) {
  for (const char* key : {"tools", "system"})
    if (body.find(key) != nullptr)
      body.refuse(key, R"(goes with "query"; the conversation of "input" has the server's own)");
  const std::string text = request_text(body, "input");
  const auto deliver = on_reply(respond, defaults_.toolbox, send_envelope(respond, body));
  held_thread_.post([this, respond, text, options, deliver] {
    respond->attempt([&] {
      shared_.run(for_client(respond, held_->start(held_->interpret(text), options, deliver)));
    });
  });
}

void Backend::lone_query(const Respond& respond, Fields& body, const DecodeOptions& options) {
  const std::string query = request_text(body, "query");
  const std::string system = defaults_.system_for(body.optional_text("system"));
  std::optional<ToolList> tools = body.read("tools", read_tool_list);
  const auto start = [this, respond, query, system, options, send = send_envelope(respond, body)](
                         const std::shared_ptr<const Toolbox>& toolbox) {
    Conversation conversation(engine_, toolbox, system);
    shared_.submit(for_client(
        respond, conversation.start({query}, options, on_reply(respond, toolbox, send))));
  };
  if (!tools) return start(defaults_.toolbox);
  with_toolbox(respond, {std::move(*tools), defaults_.toolbox_options}, "tools", start);
}

void Backend::reset(const Respond& respond) {
  held_thread_.post([this, respond] {
    held_->reset();
    respond->attempt([&] { respond->send(Json::Object{{"ok", true}}); });
  });
}

}  // namespace needle::cli::serve
