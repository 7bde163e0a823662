#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/formats/io/file.h"
#include "options/engine_options.h"
#include "options/request_options.h"
#include "output/console.h"
#include "serve/service.h"
#include "system/process.h"

namespace needle::cli {
namespace serve {
namespace {

struct ServeOptions {
  ModelOptions model;
  std::optional<std::string> tools;
  std::optional<std::string> decline_text;
  bool overrides_client = false;
  std::string host = "127.0.0.1";
  std::size_t port = 8080;
  std::optional<std::string> api_key;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
  Limits limits;
  SettingFlags settings;
  EngineFlags engine;
};

std::optional<std::string> api_key(const ServeOptions& options) {
  if (options.api_key == "") throw UsageError("--api-key: found nothing; expected a key");
  std::optional<std::string> variable = io::environment_variable("NEEDLE_API_KEY");
  if (options.api_key || !variable) return options.api_key;
  if (variable->empty()) throw UsageError("NEEDLE_API_KEY is empty; give it a key, or unset it");
  return variable;
}

std::vector<std::string> read_each(const char* flag, std::vector<std::string> values,
                                   std::string (*read)(std::string_view)) {
  try {
    for (std::string& value : values) value = read(value);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", flag, error.what()));
  }
  return values;
}

Exit serve(const ServeOptions& options) {
  if (options.host.empty())
    throw UsageError("--host: found nothing; expected an address, such as 127.0.0.1");
  expect_one_use_of_stdin(options.model, {options.tools});
  Access access{
      .host = options.host,
      .api_key = api_key(options),
      .allowed_hosts = read_each("--allow-host", options.allowed_hosts, allowed_host),
      .allowed_origins = read_each("--allow-origin", options.allowed_origins, allowed_origin)};
  EngineOptions engine_options = options.engine.options();
  engine_options.file_use = FileUse::while_loading;
  share_one_heap();

  std::optional<GivenTools> given = given_tools(options.tools);
  const OpenedModel model =
      open_model(model_name(options.model, given.has_value()), options.model.checkpoint);
  const SettingFlags settings = options.settings.over(model);
  const DecodeOptions decoding = settings.options();
  const std::shared_ptr<const Toolbox> toolbox = make_toolbox(std::move(given), model, settings);
  const std::unique_ptr<Engine> engine = start_engine(model, engine_options);
  auto held = std::make_shared<Conversation>(*engine, toolbox, settings.system);
  within(model.name, [&] { held->warm_up(decoding); });

  http::Server server(options.host, static_cast<std::uint16_t>(options.port),
                      options.limits.max_body);
  access.is_loopback = http::is_loopback_address(server.address());
  if (access.api_key)
    spdlog::info("requests need the key in {}", options.api_key ? "--api-key" : "NEEDLE_API_KEY");
  else if (!access.is_loopback)
    spdlog::warn("whoever can reach {} can use the server; NEEDLE_API_KEY or --api-key sets a key",
                 server.address());

  Service service(
      model, *engine,
      {toolbox, settings.system, decoding, settings.toolbox_options(toolbox->options().generation),
       options.decline_text, options.overrides_client},
      std::move(held), std::move(access), options.limits);
  spdlog::info("serving {} with {} tools on {}", service.model_name(), toolbox->list().tools.size(),
               server.url());
  print_line(server.url());
  server.run(service);
  spdlog::info("stopped");
  return Exit::done;
}

}  // namespace
}  // namespace serve

void add_serve(Command& needle) {
  Command command =
      needle.subcommand("serve", "Answer over HTTP, in the vendor's API and in OpenAI's",
                        "needle serve --model needle3 --tools tools.json --port 8080");
  serve::ServeOptions& options = command.runs(serve::serve);
  add_model_options(command, options.model);
  add_tools_option(command, options.tools,
                   "The tools for requests that bring none. By default, the archive's own");
  command.flag("--override-client", options.overrides_client,
               "Use the server's system text and sampling, in place of a request's");
  command
      .option("--decline-text", options.decline_text,
              "What OpenAI's routes say when the model declines a request")
      .value_name("TEXT");
  command.option("--host", options.host, "The address to listen on").value_name("ADDRESS");
  command.option("--port", options.port, "0 takes any free port. The URL is printed")
      .range(0, UINT16_MAX);
  command
      .option("--api-key", options.api_key, "Require this bearer token. By default, NEEDLE_API_KEY")
      .value_name("KEY");
  command
      .option("--allow-host", options.allowed_hosts, "Also answer under this host name; repeatable")
      .value_name("NAME")
      .one_value_each_time();
  command
      .option("--allow-origin", options.allowed_origins,
              "Let web pages of this origin call the server; repeatable")
      .value_name("ORIGIN")
      .one_value_each_time();
  command.option("--max-body", options.limits.max_body, "The most bytes in a request's body")
      .range(1, kMaxTextBytes);
  command
      .option("--max-queue", options.limits.max_queue,
              "The most requests waiting or being answered")
      .range(1, INT32_MAX);
  add_settings(command, options.settings, {"explain"});
  add_prefix_cache_option(command, options.engine);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
