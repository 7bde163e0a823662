#include "commands/generate.h"

#include <cstdio>

#include <spdlog/spdlog.h>

#include "command.h"
#include "input/requests.h"
#include "needle/api/envelope.h"
#include "output/console.h"
#include "output/guard_report.h"

namespace needle::cli {
namespace {

void warn_of_flags_for_tools(const GenerateOptions& options) {
  const auto warn_if = [](bool given, std::string_view flag) {
    if (given) spdlog::warn("{} has no effect without tools", flag);
  };
  for (const char* name : {"system", "think", "max_tools", "min_confidence", "guard", "now",
                           "tool_style", "local_times", "tell_date", "explain"})
    warn_if(options.settings.has(name), flag_of(name));
  warn_if(options.engine.prefix_cache.has_value(), "--prefix-cache");
}

std::string calls_text(const Generator& generator, const Reply& reply) {
  if (!reply.has_call_block) return reply.said();
  if (!generator.extracts) return Json(reply.calls).dump();
  return reply.calls.empty() ? "null" : reply.calls.front().at("arguments").dump();
}

RequestHandler::Answered answer(const Generator& generator, Conversation& conversation,
                                const std::string& request, const GenerateOptions& options) {
  const Toolbox* tools = generator.toolbox.get();
  const bool streams = !options.json && generator.gives_text(tools);
  const auto shown = [&options](std::string text) {
    return options.lines ? on_one_line(std::move(text)) : std::move(text);
  };
  DecodeOptions decoding = generator.decoding;
  if (streams)
    decoding.on_text = [&](Part /*part*/, std::string_view text) {
      print(shown(std::string(text)));
    };
  const Conversation::Input input = conversation.interpret(request);
  Reply reply = conversation.answer(input, decoding);
  generator.add_warnings(tools, reply);

  if (options.json)
    print_line(api::envelope_of(reply).dump());
  else if (!streams && reply.succeeded())
    print_line(shown(calls_text(generator, reply)));
  else if (options.lines || (streams && reply.prompt_tokens))
    print("\n");

  const Exit exit = generator.exit_for(tools, reply);
  log_reply(reply, exit != Exit::done, !options.json);
  return {exit, input.is_tool_result ? Reply() : std::move(reply)};
}

Exit run_mode(const GenerateOptions& options) {
  const bool reads_stdin = !options.prompt && !options.batch;
  expect_one_use_of_stdin(options.model, {reads_stdin ? "-" : options.prompt, options.batch,
                                          options.tools, options.schema});
  const auto prepare = [&options] {
    return make_generator(options, given_tools(options.tools, options.schema));
  };
  if (options.batch) return answer_lines(prepare(), *options.batch);

  const Requests requests(options);
  const Generator generator = prepare();
  if (!generator.toolbox) warn_of_flags_for_tools(options);
  const auto on_request = [&](Conversation& conversation, const std::string& request,
                              bool /*completes*/) {
    return answer(generator, conversation, request, options);
  };
  const auto refuse = [&options](const Error& error) {
    print_line(options.json ? api::envelope_of(Reply::refusal(error)).dump() : "");
  };
  return requests.answer_all(generator, {on_request, refuse});
}

Exit generate(const GenerateOptions& options) {
  try {
    return run_mode(options);
  } catch (const Error& error) {
    if (options.json && !options.batch && !options.lines)
      print_line(api::envelope_of(Reply::refusal(error)).dump());
    throw;
  }
}

}  // namespace

Generator make_generator(const GenerateOptions& options, std::optional<GivenTools> given) {
  const EngineOptions engine_options = options.engine.options();
  OpenedModel model =
      open_model(model_name(options.model, given.has_value()), options.model.checkpoint);
  if (engine_options.prefix_cache && !options.raw) model.start_hashing();  // for the cache's key
  SettingFlags settings = options.settings.over(model);
  std::shared_ptr<const Toolbox> toolbox =
      options.raw ? nullptr : unless_empty(make_toolbox(std::move(given), model, settings));
  std::unique_ptr<Engine> engine = start_engine(model, engine_options);
  const DecodeOptions decoding = settings.options();
  return {std::move(model), std::move(engine), std::move(toolbox),        std::move(settings),
          decoding,         options.raw,       options.schema.has_value()};
}

void log_reply(const Reply& reply, bool failure_is_error, bool with_explanation) {
  for (const std::string& warning : reply.warnings) spdlog::warn("{}", warning);
  if (!reply.succeeded())
    spdlog::log(failure_is_error ? spdlog::level::err : spdlog::level::warn, "{}", reply.error);
  log_verdicts(reply.withheld, reply.corrected);
  if (reply.explanation && with_explanation)
    print_aside(for_terminal(explanation_text(*reply.explanation)));
  if (reply.prompt_tokens)
    spdlog::debug("{} prompt tokens at {:.0f} a second, then {} new at {:.0f}",
                  *reply.prompt_tokens, reply.prefill_tps.value_or(0), reply.token_ids.size(),
                  reply.decode_tps.value_or(0));
}

std::shared_ptr<const Toolbox> unless_empty(std::shared_ptr<const Toolbox> toolbox) {
  return !toolbox->is_empty() ? std::move(toolbox) : nullptr;
}

void Generator::add_warnings(const Toolbox* tools, Reply& reply) const {
  if (reply.was_refused() || (tools == nullptr && raw)) return;
  if (tools == nullptr) {
    reply.warnings.emplace_back(kNoToolsNote);
    return;
  }
  if (std::optional<std::string> warning = model.warning_about(tools->list().tools))
    reply.warnings.push_back(std::move(*warning));
}

Exit Generator::exit_for(const Toolbox* tools, const Reply& reply) const {
  if (reply.was_refused()) return Exit::bad_input;
  if (gives_text(tools)) return Exit::done;
  const bool nothing_extracted = extracts && tools == toolbox.get() && reply.calls.empty();
  return !reply.succeeded() || !reply.suppressed_calls.empty() || nothing_extracted
             ? Exit::answer_is_no
             : Exit::done;
}

RequestOptions add_request_options(Command& command, GenerateOptions& options) {
  const Option text =
      command.option("request", options.prompt, "The same as --prompt").value_name("TEXT");
  const Option prompt =
      command
          .option("-p,--prompt", options.prompt,
                  "The request. By default it is standard input, or on a terminal a conversation")
          .value_name("TEXT")
          .excludes(text);
  const Option lines =
      command
          .flag("--lines", options.lines, "Answer each line of standard input at once, on one line")
          .excludes(text)
          .excludes(prompt);
  const Option tools = add_tools_option(
      command, options.tools, "A tool list, as a file or JSON text. By default, the archive's own");
  add_model_options(command, options.model);
  const Option show_prompt =
      command.flag("--show-prompt", options.show_prompt, "Print the exact prompt, and stop")
          .excludes(lines);
  return {text, prompt, lines, tools, show_prompt};
}

void add_answering_options(Command& command, GenerateOptions& options) {
  add_settings(command, options.settings);
  add_prefix_cache_option(command, options.engine);
  add_engine_options(command, options.engine);
}

void add_generate(Command& needle) {
  Command command = needle.subcommand(
      "generate", "Turn a request into tool calls",
      "needle generate --model demo --prompt \"turn on the kitchen light\"\n"
      "needle generate --model needle3 --tools tools.json --batch requests.jsonl");
  GenerateOptions& options = command.runs(generate);
  const RequestOptions shared = add_request_options(command, options);
  command
      .option("--batch", options.batch,
              R"(JSON Lines of {"query" or "messages", "tools"?, "system"?, "id"?}; )"
              "prints an envelope for each")
      .value_name("FILE")
      .excludes(shared.text)
      .excludes(shared.prompt)
      .excludes(shared.lines)
      .excludes(shared.show_prompt);
  const Option schema =
      command.option("--schema", options.schema, "Extract one object that fits this JSON Schema")
          .value_name("FILE")
          .excludes(shared.tools);
  command.flag("--raw", options.raw, "Continue the prompt as it stands, with no tools")
      .excludes(shared.tools)
      .excludes(schema);
  command.flag("--json", options.json, "Print the whole envelope, for a failure too");
  add_answering_options(command, options);
}

}  // namespace needle::cli
