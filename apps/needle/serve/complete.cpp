#include "serve/complete.h"

namespace needle::cli::serve {
namespace {

std::string request_text(Fields& body, std::string_view key) {
  std::string text = body.text(key);
  if (text.empty()) body.refuse(key, "is empty");
  return text;
}

// The vendor's servers take any key, so refusing one could break a client that works with them.
Conversation::OnReply send_envelope(const Respond& respond, const Fields& body) {
  respond->warn_of_unread(body.unread());
  return [respond](const Reply& reply) {
    respond->send(reply.envelope(), reply.was_refused() ? 400 : 200);
  };
}

}  // namespace

void VendorRoutes::complete(const Respond& respond, const Json& body) {
  Fields fields(body);
  const bool has_input = fields.find("input") != nullptr;
  if (has_input == (fields.find("query") != nullptr))
    fail(
        R"(the body has {}; expected "input" for the next turn, or "query" for a request by itself)",
        has_input ? "both" : "neither");
  DecodeOptions options = backend_.defaults().decoding;
  options.max_new_tokens = fields.count("max_new_tokens", 1).value_or(options.max_new_tokens);
  read_guard(fields, options);

  if (has_input)
    next_turn(respond, fields, options);
  else
    lone_query(respond, fields, options);
}

void VendorRoutes::next_turn(const Respond& respond, Fields& body, const DecodeOptions& options) {
  for (const char* key : {"tools", "system"})
    if (body.find(key) != nullptr)
      body.refuse(key, R"(goes with "query"; the conversation of "input" has the server's own)");
  const std::string text = request_text(body, "input");
  const auto on_reply =
      backend_.on_reply(respond, backend_.defaults().toolbox, send_envelope(respond, body));
  backend_.submit(
      respond,
      [held = held_, text, options, on_reply](Engine& /*engine*/) {
        return held->start(held->interpret(text), options, on_reply);
      },
      held_.get());
}

void VendorRoutes::lone_query(const Respond& respond, Fields& body, const DecodeOptions& options) {
  const Defaults& defaults = backend_.defaults();
  const std::string query = request_text(body, "query");
  const std::string system = body.optional_text("system").value_or(defaults.system);
  std::optional<ToolList> tools = body.read("tools", read_tool_list);
  const auto answer = [&backend = backend_, respond, query, system, options,
                       send =
                           send_envelope(respond, body)](const std::shared_ptr<Toolbox>& toolbox) {
    backend.submit(respond,
                   [=, on_reply = backend.on_reply(respond, toolbox, send)](Engine& engine) {
                     return Conversation(engine, toolbox, system).start({query}, options, on_reply);
                   });
  };
  if (!tools) return answer(defaults.toolbox);
  backend_.with_toolbox(respond, {std::move(*tools), defaults.toolbox_options}, answer);
}

void VendorRoutes::reset(const Respond& respond) {
  backend_.submit(
      respond,
      [held = held_, respond](Engine& /*engine*/) {
        held->reset();
        respond->send(Json::Object{{"ok", true}});
        return nullptr;
      },
      held_.get());
}

}  // namespace needle::cli::serve
