#include "serve/backend.h"

#include <filesystem>

#include "output/guard_report.h"

namespace needle::cli::serve {

Backend::Backend(OpenedModel model, Engine& engine, Defaults defaults)
    : model_(std::move(model)),
      name_(std::filesystem::path(model_.name).filename()),
      defaults_(std::move(defaults)),
      scheduler_(engine) {}

void Backend::submit(const Respond& respond, Start start, const void* queue) {
  const auto fail = [respond](const std::exception_ptr& exception) {
    respond->fail(
        exception ? HttpError::of(exception)
                  : HttpError(400, "cancelled",
                              "the client closed its side of the connection before the answer"));
  };
  scheduler_.submit(
      {std::move(start), [respond] { return respond->client_has_left(); }, fail, queue});
}

Conversation::OnReply Backend::on_reply(const Respond& respond, std::shared_ptr<Toolbox> toolbox,
                                        Conversation::OnReply deliver) const {
  return [this, respond, toolbox = std::move(toolbox), deliver = std::move(deliver)](Reply reply) {
    respond->attempt([&] {
      log_withheld(reply.withheld);
      std::optional<std::string> warning = model_.warning_about(toolbox->list().tools);
      if (warning && !reply.was_refused()) reply.warnings.push_back(std::move(*warning));
      deliver(std::move(reply));
    });
  };
}

void read_guard(Fields& body, DecodeOptions& options) {
  const auto named = [](const Json& name) { return guard_named(name.as_string()); };
  options.guard = body.read("guard", named).value_or(options.guard);
}

}  // namespace needle::cli::serve
