#include "commands/generate.h"

#include <cstdio>

#include <spdlog/spdlog.h>

#include "commands/subcommands.h"
#include "needle/formats/text/line_reader.h"
#include "options/engine_options.h"
#include "options/text_arguments.h"
#include "output/console.h"
#include "output/guard_report.h"

namespace needle::cli {
namespace {

constexpr std::string_view kNoToolsNote =
    "there are no tools, so the prompt is continued as it stands; name some with --tools";

struct GenerateOptions {
  ModelOptions model;
  std::optional<std::string> prompt;
  std::optional<std::string> batch;
  std::optional<std::string> tools;
  std::optional<std::string> schema;
  bool raw = false;
  std::string system;
  DecodeFlags decoding;
  EngineFlags engine;
  bool explain = false;
  bool show_prompt = false;
  bool json = false;
};

Generator prepare(const GenerateOptions& options) {
  const EngineOptions engine_options = options.engine.options();
  std::optional<GivenTools> given = given_tools(options.tools, options.schema);
  OpenedModel model =
      open_model(model_name(options.model, given.has_value()), options.model.checkpoint);
  std::shared_ptr<Toolbox> toolbox =
      options.raw ? nullptr : unless_empty(make_toolbox(std::move(given), model, options.decoding));
  std::unique_ptr<Engine> engine = start_engine(model, engine_options);
  DecodeOptions decoding = options.decoding.options();
  decoding.explain = options.explain;
  return {std::move(model), std::move(engine), std::move(toolbox), options.system,
          options.decoding, decoding,          options.raw,        options.schema.has_value()};
}

void warn_of_flags_for_tools(const GenerateOptions& options) {
  const auto warn_if = [](bool given, std::string_view flag) {
    if (given) spdlog::warn("{} has no effect without tools", flag);
  };
  warn_if(!options.system.empty(), "--system");
  warn_if(options.decoding.think != "auto", "--think");
  warn_if(options.decoding.max_tools.has_value(), "--max-tools");
  warn_if(options.decoding.min_confidence.has_value(), "--min-confidence");
  warn_if(options.decoding.guard.has_value(), "--guard");
  warn_if(options.decoding.tool_style.has_value(), "--tool-style");
  warn_if(options.decoding.local_times, "--local-times");
  warn_if(options.explain, "--explain");
  warn_if(options.engine.prefix_cache.has_value(), "--prefix-cache");
}

void print_calls(const Generator& generator, const Reply& reply) {
  if (!reply.has_call_block)
    print_line(reply.prose);
  else if (!generator.extracts)
    print_line(Json(reply.calls).dump());
  else
    print_line(reply.calls.empty() ? "null" : reply.calls.front().at("arguments").dump());
}

Exit answer(const Generator& generator, Conversation& conversation, const std::string& request,
            bool json) {
  const Toolbox* tools = generator.toolbox.get();
  const bool streams = !json && generator.gives_text(tools);
  DecodeOptions decoding = generator.decoding;
  if (streams) decoding.on_text = [](Part /*part*/, std::string_view text) { print(text); };
  Reply reply = conversation.ask(request, decoding);
  generator.add_warnings(tools, reply);

  if (json)
    print_line(reply.envelope().dump());
  else if (streams && reply.prompt_tokens)
    print("\n");
  else if (reply.succeeded())
    print_calls(generator, reply);

  const Exit exit = generator.exit_for(tools, reply);
  for (const std::string& warning : reply.warnings) spdlog::warn("{}", warning);
  if (!reply.succeeded())
    spdlog::log(exit == Exit::done ? spdlog::level::warn : spdlog::level::err, "{}", reply.error);
  log_withheld(reply.withheld);
  if (reply.explanation && !json) std::fputs(explanation_text(*reply.explanation).c_str(), stderr);
  if (reply.prompt_tokens)
    spdlog::debug("{} prompt tokens at {:.0f} a second, then {} new at {:.0f}",
                  *reply.prompt_tokens, reply.prefill_tps.value_or(0), reply.token_ids.size(),
                  reply.decode_tps.value_or(0));
  return exit;
}

Exit show_prompt(const Generator& generator, Conversation& conversation, const std::string& request,
                 bool json) {
  const Conversation::Preview preview = conversation.preview({request}, generator.decoding);
  if (!generator.toolbox && !generator.raw) spdlog::warn("{}", kNoToolsNote);
  for (const std::string& warning : preview.warnings) spdlog::warn("{}", warning);
  if (json)
    print_line(Json(Json::Object{{"text", preview.text}, {"ids", preview.ids}}).dump());
  else
    print(preview.text);
  return Exit::done;
}

// A turn that fails has had its message, and the conversation goes on.
Exit converse(const Generator& generator, Conversation& conversation, bool json) {
  spdlog::info("a line is a turn, and JSON after a call is its result; Ctrl-D ends");
  LineReader reader("-");
  for (;;) {
    std::fputs("> ", stderr);
    const std::optional<Line> line = reader.next();
    if (!line) break;
    if (line->error)
      spdlog::error("{}", *line->error);
    else if (!line->is_blank())
      answer(generator, conversation, line->text, json);
  }
  std::fputs("\n", stderr);
  return Exit::done;
}

Exit run_mode(const GenerateOptions& options) {
  const bool reads_stdin = !options.prompt && !options.batch;
  expect_one_use_of_stdin(options.model, {reads_stdin ? "-" : options.prompt, options.batch,
                                          options.tools, options.schema});
  if (options.batch) return answer_lines(prepare(options), *options.batch);

  const bool interactive = reads_stdin && stdin_is_terminal() && !options.show_prompt;
  const std::string request = interactive ? "" : text_argument(options.prompt.value_or("-"));
  if (!interactive && request.empty())
    throw UsageError("the prompt is empty; give one with --prompt, or on standard input");

  const Generator generator = prepare(options);
  if (!generator.toolbox) warn_of_flags_for_tools(options);
  Conversation conversation(*generator.engine, generator.toolbox, generator.system);
  if (interactive) return converse(generator, conversation, options.json);
  return (options.show_prompt ? show_prompt : answer)(generator, conversation, request,
                                                      options.json);
}

Exit generate(const GenerateOptions& options) {
  try {
    return run_mode(options);
  } catch (const Error& error) {
    if (options.json && !options.batch) print_line(Reply::refusal(error).envelope().dump());
    throw;
  }
}

}  // namespace

std::shared_ptr<Toolbox> unless_empty(std::shared_ptr<Toolbox> toolbox) {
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

void add_generate(Command& needle) {
  Command command = needle.subcommand(
      "generate", "Turn a request into tool calls",
      "needle generate --model demo --prompt \"turn on the kitchen light\"\n"
      "needle generate --model needle3 --tools tools.json --batch requests.jsonl");
  GenerateOptions& options = command.runs(generate);
  const Option prompt =
      command
          .option("--prompt", options.prompt,
                  "The request. By default it is standard input, or on a terminal a conversation")
          .value_name("TEXT");
  const Option batch =
      command
          .option(
              "--batch", options.batch,
              R"(JSON Lines of {"query", "tools"?, "system"?, "id"?}; prints an envelope for each)")
          .value_name("FILE")
          .excludes(prompt);
  const Option tools =
      command
          .option("--tools", options.tools,
                  "A tool list, as a file or JSON text. By default, the archive's own")
          .value_name("FILE");
  const Option schema =
      command.option("--schema", options.schema, "Extract one object that fits this JSON Schema")
          .value_name("FILE")
          .excludes(tools);
  command.flag("--raw", options.raw, "Continue the prompt as it stands, with no tools")
      .excludes(tools)
      .excludes(schema);
  command.option("--system", options.system, "Text that comes before the tools, such as the date")
      .value_name("TEXT");
  add_model_options(command, options.model);
  command.flag(
      "--explain", options.explain,
      "Show each argument's probability and runners-up, and where the grammar overruled the model");
  command.flag("--show-prompt", options.show_prompt, "Print the exact prompt, and stop")
      .excludes(batch);
  command.flag("--json", options.json, "Print the whole envelope, for a failure too");
  add_decode_options(command, options.decoding);
  add_sampling_options(command, options.decoding);
  add_prefix_cache_option(command, options.engine);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
