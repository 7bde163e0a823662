#include "serve/backend.h"

#include <filesystem>

#include "output/guard_report.h"

namespace needle::cli::serve {
namespace {

constexpr std::size_t kCompilers = 3;

HttpError cancellation() {
  return {400, "cancelled", "the client closed its side of the connection before the answer"};
}

}  // namespace

Backend::Backend(OpenedModel model, Engine& engine, Defaults defaults)
    : model_(std::move(model)),
      name_(std::filesystem::path(model_.name).filename()),
      defaults_(std::move(defaults)),
      engine_(engine),
      scheduler_(engine),
      compilers_(kCompilers) {}

void Backend::with_toolbox(const Respond& respond, WantedTools tools,
                           std::function<void(const std::shared_ptr<Toolbox>&)> use) {
  if (const std::shared_ptr<Toolbox> kept = tool_cache_.find(tools.list, tools.options))
    return use(kept);
  compilers_.submit([this, respond, tools = std::move(tools), use = std::move(use)] {
    respond->attempt([&] {
      if (respond->client_has_left()) throw cancellation();
      std::shared_ptr<Toolbox> toolbox;
      try {
        toolbox = tool_cache_.get(tools.list, tools.options);
      } catch (const Error& error) {
        throw chat::FieldError(fmt::format("{}: {}", tools.field, error.what()), tools.field,
                               "bad_request");
      }
      use(toolbox);
    });
  });
}

void Backend::submit(const Respond& respond, Start start, const void* queue) {
  const auto fail = [respond](const std::exception_ptr& exception) {
    respond->attempt([&] {
      if (exception) std::rethrow_exception(exception);
      throw cancellation();
    });
  };
  scheduler_.submit(
      {std::move(start), [respond] { return respond->client_has_left(); }, fail, queue});
}

Conversation::OnReply Backend::on_reply(const Respond& respond, std::shared_ptr<Toolbox> toolbox,
                                        Conversation::OnReply deliver) const {
  return [this, respond, toolbox = std::move(toolbox), deliver = std::move(deliver)](Reply reply) {
    respond->attempt([&] {
      log_verdicts(reply.withheld, reply.corrected);
      std::optional<std::string> warning = model_.warning_about(toolbox->list().tools);
      if (warning && !reply.was_refused()) reply.warnings.push_back(std::move(*warning));
      reply.warnings.insert(reply.warnings.end(), respond->warnings().begin(),
                            respond->warnings().end());
      deliver(std::move(reply));
    });
  };
}

void read_guard(Fields& body, DecodeOptions& options) {
  const auto named = [](const Json& name) { return guard_named(name.as_string()); };
  options.guard = body.read("guard", named).value_or(options.guard);
  options.min_confidence = body.number("min_confidence", 0, 1).value_or(options.min_confidence);
}

}  // namespace needle::cli::serve
