#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <netdb.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands/subcommands.h"
#include "needle/formats/io/file.h"
#include "options/engine_options.h"
#include "options/request_options.h"
#include "output/console.h"
#include "serve/load_listener.h"
#include "serve/service.h"

namespace needle::cli {
namespace serve {
namespace {

struct ServeOptions {
  ModelOptions model;
  std::optional<std::string> tools;
  std::string system;
  std::string host = "127.0.0.1";
  std::size_t port = 8080;
  std::optional<std::string> api_key;
  std::size_t max_body = std::size_t{4} << 20;
  std::size_t max_queue = 256;
  DecodeFlags decoding;
  EngineFlags engine;
};

std::array<int, 2> stop_pipe;

void ask_to_stop(int /*signal*/) {
  const int saved = errno;
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  [[maybe_unused]] const ssize_t written = ::write(stop_pipe[1], "", 1);
  errno = saved;
}

// A descriptor that can be read from the first SIGTERM or SIGINT on. A second ends the program.
int stop_descriptor() {
  if (::pipe(stop_pipe.data()) != 0)
    fail("cannot make a pipe: {}", std::generic_category().message(errno));
  std::signal(SIGTERM, ask_to_stop);
  std::signal(SIGINT, ask_to_stop);
  return stop_pipe[0];
}

std::optional<std::string> api_key(const ServeOptions& options) {
  if (options.api_key == "") throw UsageError("--api-key: found nothing; expected a key");
  const char* variable = std::getenv("NEEDLE_API_KEY");
  if (options.api_key || variable == nullptr || *variable == '\0') return options.api_key;
  return variable;
}

struct Address {
  std::string host;  // numeric
  std::string port;

  std::string url() const {
    return host.find(':') == std::string::npos ? fmt::format("http://{}:{}", host, port)
                                               : fmt::format("http://[{}]:{}", host, port);
  }
};

Address start_listening(http::Listener& listener, const ServeOptions& options) {
  const int socket = listener.listen(options.host.c_str(), static_cast<int>(options.port));
  if (socket < 0) {
    const std::string why = errno == 0 ? "no such host" : std::generic_category().message(errno);
    fail(
        "cannot listen on {} port {}: {}; choose another --host or --port, where 0 is any free "
        "port",
        options.host, options.port, why);
  }
  sockaddr_storage storage{};
  auto* const bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(socket, bound, &size) != 0 ||
      ::getnameinfo(bound, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    fail("cannot tell which address {} is", options.host);
  return {host.data(), port.data()};
}

Exit serve(const ServeOptions& options) {
  if (options.host.empty())
    throw UsageError("--host: found nothing; expected an address, such as 127.0.0.1");
  expect_one_use_of_stdin(options.model, {options.tools});
  Access access{.host = options.host, .api_key = api_key(options)};
  const EngineOptions engine_options = options.engine.options();
  const std::unique_ptr<http::Listener> listener = load_listener();

  std::optional<GivenTools> given = given_tools(options.tools);
  const OpenedModel model =
      open_model(model_name(options.model, given.has_value()), options.model.checkpoint);
  const std::shared_ptr<Toolbox> toolbox = make_toolbox(std::move(given), model, options.decoding);
  const std::unique_ptr<Engine> engine = start_engine(model, engine_options);
  auto held = std::make_shared<Conversation>(*engine, toolbox, options.system);
  within(model.name, [&] { held->warm_up(); });

  const int stop = stop_descriptor();
  const Address address = start_listening(*listener, options);
  access.is_loopback = is_loopback_address(address.host);
  if (!access.is_loopback && !access.api_key)
    spdlog::warn("whoever can reach {} can use the server; NEEDLE_API_KEY or --api-key sets a key",
                 address.host);

  Backend backend(model, *engine,
                  {toolbox, options.system, options.decoding.options(),
                   options.decoding.toolbox_options(model)},
                  options.max_queue);
  Service service(backend, std::move(held), std::move(access), options.max_body);
  spdlog::info("serving {} with {} tools on {}", backend.model_name(),
               toolbox->everything()->tools.size(), address.url());
  print_line(address.url());
  listener->run(service, options.max_body, stop);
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
  command
      .option("--tools", options.tools,
              "The tools for requests that bring none. By default, the archive's own")
      .value_name("FILE");
  command.option("--system", options.system, "The system text for requests that bring none")
      .value_name("TEXT");
  command.option("--host", options.host, "The address to listen on").value_name("ADDRESS");
  command.option("--port", options.port, "0 takes any free port. The URL is printed")
      .range(0, UINT16_MAX);
  command
      .option("--api-key", options.api_key, "Require this bearer token. By default, NEEDLE_API_KEY")
      .value_name("KEY");
  command.option("--max-body", options.max_body, "The most bytes in a request's body")
      .range(1, kMaxTextBytes);
  command.option("--max-queue", options.max_queue, "The most requests waiting or being answered")
      .range(1, INT32_MAX);
  add_decode_options(command, options.decoding);
  add_sampling_options(command, options.decoding);
  add_prefix_cache_option(command, options.engine);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
