#include "serve/complete.h"

namespace needle::cli::serve {
namespace {

std::string request_text(Fields& body, std::string_view key) {
  std::string text = body.text(key);
  if (text.empty()) body.refuse(key, "is empty");
  return text;
}

}  // namespace

void VendorRoutes::complete(http::Exchange& exchange, const Json& body) {
  const Backend::Place place = backend_.take_place();
  Fields fields(body);
  const bool has_input = fields.find("input") != nullptr;
  if (has_input == (fields.find("query") != nullptr))
    fail(
        R"(the body has {}; expected "input" for the next turn, or "query" for a request by itself)",
        has_input ? "both" : "neither");
  DecodeOptions options = backend_.defaults().decoding;
  options.max_new_tokens = fields.count("max_new_tokens", 1).value_or(options.max_new_tokens);
  read_guard(fields, options);

  Reply reply =
      has_input ? next_turn(exchange, fields, options) : lone_query(exchange, fields, options);
  // The vendor's servers take any key, so refusing one could break a client that works with them.
  if (const std::vector<std::string> keys = fields.unread(); !keys.empty())
    reply.warnings.push_back(fmt::format("these keys have no effect: {:.200}", Json(keys).dump()));
  exchange.respond(reply.was_refused() ? 400 : 200, reply.envelope().dump());
}

Reply VendorRoutes::next_turn(const http::Exchange& exchange, Fields& body,
                              const DecodeOptions& options) {
  for (const char* key : {"tools", "system"})
    if (body.find(key) != nullptr)
      body.refuse(key, R"(goes with "query"; the conversation of "input" has the server's own)");
  const std::string text = request_text(body, "input");

  const std::lock_guard lock(turn_mutex_);
  Reply reply = backend_.run(exchange, [&](Engine& /*engine*/) {
    return Turn{held_, held_->interpret(text), options};
  });
  backend_.add_warnings(*backend_.defaults().toolbox, reply);
  return reply;
}

Reply VendorRoutes::lone_query(const http::Exchange& exchange, Fields& body,
                               const DecodeOptions& options) {
  const Input input{request_text(body, "query")};
  const std::string system = body.optional_text("system").value_or(backend_.defaults().system);
  const auto compile = [this](const Json& tools) {
    return backend_.toolbox(read_tool_list(tools), backend_.defaults().toolbox_options);
  };
  const std::shared_ptr<Toolbox> toolbox =
      body.read("tools", compile).value_or(backend_.defaults().toolbox);

  Reply reply = backend_.run(exchange, [&](Engine& engine) {
    return Turn{std::make_shared<Conversation>(engine, toolbox, system), input, options};
  });
  backend_.add_warnings(*toolbox, reply);
  return reply;
}

void VendorRoutes::reset(http::Exchange& exchange) {
  const Backend::Place place = backend_.take_place();
  const std::lock_guard lock(turn_mutex_);
  backend_.run(exchange, [this](Engine& /*engine*/) {
    held_->reset();
    return std::nullopt;
  });
  exchange.respond(200, R"({"ok":true})");
}

}  // namespace needle::cli::serve
