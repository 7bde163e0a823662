#include "needle/api/run.h"

#include <csignal>
#include <cstdlib>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "command.h"
#include "input/confirmer.h"
#include "input/requests.h"
#include "needle/act/dispatcher.h"
#include "needle/act/program.h"
#include "options/request_options.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct RunOptions {
  GenerateOptions request;
  std::vector<std::string> mcp;
  std::optional<std::string> mcp_config;
  std::optional<std::string> exec;
  std::vector<std::string> allow_tool;
  std::vector<std::string> deny_tool;
  bool dry_run = false;
  bool confirm = false;
  std::size_t max_steps = api::Run::kUsualSteps;
  double timeout = 60;
};

void expect_someone_to_act(const RunOptions& options) {
  const bool has_servers = !options.mcp.empty() || options.mcp_config;
  if (has_servers && options.exec && !options.request.tools)
    throw UsageError("beside an MCP server, --exec needs --tools to say which calls are its own");
  if (options.exec || options.dry_run) return;
  if (!has_servers)
    throw UsageError("nothing would carry out the calls; give --mcp, --mcp-config or --exec");
  if (options.request.tools)
    throw UsageError("nothing would carry out the calls to --tools; give --exec");
}

template <typename Parse>
auto parse_flag(std::string_view flag, const std::string& value, Parse parse) {
  try {
    return parse(value);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", flag, error.what()));
  }
}

std::vector<act::McpServer> servers_of(const RunOptions& options) {
  std::vector<act::McpServer> servers;
  if (options.mcp_config) {
    const JsonArgument argument = read_json_argument("--mcp-config", *options.mcp_config);
    act::McpConfig config = within(argument.place, [&] {
      return act::read_mcp_config(argument.text,
                                  [](const char* name) { return std::getenv(name); });
    });
    if (config.servers.empty() && options.mcp.empty() && !options.exec) {
      if (config.skipped.empty()) fail("{}: has no server that is enabled", argument.place);
      fail("{}: {}", argument.place, fmt::join(config.skipped, "; "));
    }
    for (const std::string& why : config.skipped) spdlog::warn("{}: {}", argument.place, why);
    for (const std::string& warning : config.warnings)
      spdlog::warn("{}: {}", argument.place, warning);
    servers = std::move(config.servers);
  }
  for (const std::string& command : options.mcp)
    servers.push_back(parse_flag("--mcp", command, act::parse_server));
  check_range("the number of MCP servers", servers.size(), 0, act::kMaxServers);
  return servers;
}

std::optional<act::Program> program_of(const RunOptions& options) {
  if (!options.exec) return std::nullopt;
  act::Program program = parse_flag("--exec", *options.exec, act::parse_command);
  within("--exec", [&] { act::find_program(program); });
  return program;
}

act::ToolFilter filter_of(const RunOptions& options) {
  act::ToolFilter filter{.denied = options.deny_tool};
  if (!options.allow_tool.empty()) filter.allowed = options.allow_tool;
  return filter;
}

// It offers the tools of --tools and of the servers, or else the archive's own.
Generator generator_for(const RunOptions& options, const std::optional<JsonArgument>& tools,
                        act::Dispatcher& dispatcher) {
  const GenerateOptions& asked = options.request;
  const bool has_servers = !options.mcp.empty() || options.mcp_config;
  if (tools || has_servers) {
    const JsonArgument own = tools.value_or(JsonArgument{"--tools", "[]"});
    return make_generator(asked, GivenTools{has_servers ? "the tools" : own.place,
                                            dispatcher.gather_tools(own.place, own.text)});
  }
  Generator generator = make_generator(asked, std::nullopt);
  const Archive& archive = generator.model.archive;
  ToolList stored = dispatcher.gather_tools(generator.model.name, archive.tools().value_or("[]"));
  if (!options.allow_tool.empty() || !options.deny_tool.empty())
    generator.toolbox = unless_empty(std::make_shared<const Toolbox>(
        std::move(stored), generator.flags.tools_for(archive, std::nullopt).options));
  return generator;
}

Exit print_transcript(const api::Transcript& transcript, const GenerateOptions& options) {
  const std::string text = transcript.text();
  if (options.json)
    print_line(transcript.json().dump());
  else if (options.lines)
    print_line(on_one_line(text));
  else if (!text.empty())
    print_line(text);
  if (transcript.end == api::Transcript::End::declined)
    spdlog::info("the model found no tool for this request");
  if (transcript.steps.back().reply.was_refused()) return Exit::bad_input;
  return transcript.succeeded() ? Exit::done : Exit::answer_is_no;
}

std::optional<api::Result> carry_out(const Json& call, act::Dispatcher& dispatcher,
                                     const Confirmer& confirmer, bool confirms_all) {
  const std::string& name = call.at("name").as_string();
  if (confirms_all || dispatcher.is_destructive(name)) {
    if (!confirmer.can_ask())
      spdlog::warn(
          "{0} is destructive, and there is no terminal to confirm it on; --allow-tool {0} allows "
          "it",
          name);
    if (!confirmer.can_ask() || !confirmer.allows(call)) return std::nullopt;
  }
  spdlog::info("calling {} {}", name, call.at("arguments").dump());
  api::Result result = dispatcher.carry_out(call);
  if (result.failed)
    spdlog::warn("{} failed: {:.500}", name, result.value.at("error").as_string());
  else
    spdlog::debug("{} gave {}", name, result.value.dump());
  return result;
}

Exit run_requests(const RunOptions& options) {
  const GenerateOptions& asked = options.request;
  expect_someone_to_act(options);
  expect_one_use_of_stdin(asked.model,
                          {asked.prompt.value_or("-"), asked.tools, options.mcp_config});
  const std::vector<act::McpServer> servers = servers_of(options);
  std::optional<act::Program> program = program_of(options);
  const Confirmer confirmer;
  if (options.confirm && !confirmer.can_ask())
    throw UsageError("--confirm needs a terminal to ask on, and there is none");
  const Requests requests(asked);
  std::optional<JsonArgument> tools;
  if (asked.tools) tools = read_json_argument("--tools", *asked.tools);

  // If our parent left it ignored, the children's exit codes would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  act::Dispatcher dispatcher(servers, std::move(program), filter_of(options),
                             act::Seconds(options.timeout),
                             [](const std::string& warning) { spdlog::warn("{}", warning); });
  const Generator generator = generator_for(options, tools, dispatcher);
  if (!generator.toolbox) fail("there are no tools to call; name some with --mcp or --tools");

  const api::Run::Options run_options{
      .max_steps = options.max_steps,
      .dry_run = options.dry_run,
      .on_reply =
          [&](Reply& reply, bool is_first) {
            if (is_first) generator.add_warnings(generator.toolbox.get(), reply);
            log_reply(reply, is_first || reply.was_refused(), !asked.json);
          },
      .warn = [](const std::string& warning) { spdlog::warn("{}", warning); }};
  // For the request so far, which questions may make the model answer again.
  std::vector<api::DoneCall> done;
  const auto answer = [&](Conversation& conversation, const std::string& request, bool completes) {
    api::Run run(request, run_options, completes ? done : std::vector<api::DoneCall>());
    while (!run.has_ended()) {
      if (const Json* call = run.next_call())
        run.take_result(carry_out(*call, dispatcher, confirmer, options.confirm));
      else
        run.take_reply(conversation.answer(run.next_input(), generator.decoding));
    }
    done = run.done();
    const api::Transcript& transcript = run.transcript();
    return RequestHandler::Answered{
        print_transcript(transcript, asked),
        transcript.steps.size() == 1 ? transcript.steps[0].reply : Reply()};
  };
  const auto refuse = [&](const Error& error) {
    print_transcript(api::Transcript::refusal(error), asked);
  };
  return requests.answer_all(generator, {answer, refuse});
}

Exit run_command(const RunOptions& options) {
  try {
    return run_requests(options);
  } catch (const Error& error) {
    if (options.request.json && !options.request.lines)
      print_line(api::Transcript::refusal(error).json().dump());
    throw;
  }
}

}  // namespace

void add_run(Command& needle) {
  Command command =
      needle.subcommand("run", "Answer a request, and carry out its calls",
                        "needle run --model demo --dry-run \"turn on the kitchen light\"\n"
                        "needle run --model needle3 --mcp \"python home.py\" --lines");
  RunOptions& options = command.runs(run_command);
  add_request_options(command, options.request);
  command.flag("--json", options.request.json, "Print every step, for a failure too");

  command.group("Actions");
  command
      .option("--mcp", options.mcp,
              "Use the tools of an MCP server, by its command or URL; repeatable")
      .value_name("SERVER")
      .one_value_each_time();
  command.option("--mcp-config", options.mcp_config, "Use the servers of an mcpServers file")
      .value_name("FILE");
  command
      .option(
          "--exec", options.exec,
          "Run this for each call, which is a line of JSON on its stdin; its stdout is the result")
      .value_name("PROGRAM");
  command.option("--allow-tool", options.allow_tool, "Offer only the tools that match; repeatable")
      .value_name("GLOB")
      .one_value_each_time();
  command.option("--deny-tool", options.deny_tool, "Leave out the tools that match; repeatable")
      .value_name("GLOB")
      .one_value_each_time();
  const Option dry_run =
      command.flag("--dry-run", options.dry_run, "Print the first calls, and carry out none");
  command.flag("--confirm", options.confirm, "Ask on the terminal before each call")
      .excludes(dry_run);
  command.option("--max-steps", options.max_steps, "The most answers of the model to one request")
      .range(1, api::Run::kMaxSteps);
  command.option("--timeout", options.timeout, "The most seconds that a call may take")
      .range(0.001, 86400);
  add_answering_options(command, options.request);
}

}  // namespace needle::cli
