#include "serve/backend.h"

#include <filesystem>

#include "output/guard_report.h"
#include "serve/http_error.h"

namespace needle::cli::serve {
namespace {

// Kept tool lists are weighed by their text: up to 32 small ones, or 2 MiB of large ones.
constexpr std::size_t kToolTextKept = std::size_t{2} << 20;
constexpr std::size_t kLeastToolText = kToolTextKept / 32;

}  // namespace

Backend::Backend(OpenedModel model, Engine& engine, Defaults defaults, std::size_t max_queue)
    : model_(std::move(model)),
      name_(std::filesystem::path(model_.name).filename()),
      language_model_(engine.model()),
      defaults_(std::move(defaults)),
      max_queue_(max_queue),
      toolboxes_(kToolTextKept),
      scheduler_(engine) {}

Backend::Place Backend::take_place() {
  const std::size_t ahead = places_taken_++;
  Place place(&places_taken_);
  if (ahead >= max_queue_)
    throw HttpError(
        503, "overloaded",
        fmt::format("the queue is full, at its --max-queue of {}; try again", max_queue_));
  return place;
}

std::shared_ptr<Toolbox> Backend::toolbox(const ToolList& list, const ToolboxOptions& options) {
  std::string key = fmt::format("{} {} {} {}", options.calls.least, options.calls.most,
                                to_string(options.style), Json(list.warnings).dump());
  for (const Tool& tool : list.tools)
    key += fmt::format("{}{}{}{}{}", tool.rendered, tool.declared, tool.parameters.dump(),
                       Json(tool.triggers).dump(), tool.extracts);
  for (const ToolList::Unreadable& entry : list.unreadable)
    key += fmt::format("{}{}", entry.place, entry.text);
  const std::lock_guard lock(toolboxes_mutex_);
  return toolboxes_.get(key, std::max(key.size(), kLeastToolText),
                        [&] { return std::make_shared<Toolbox>(list, options); });
}

Reply Backend::run(const http::Exchange& exchange, Work work) {
  Job job(scheduler_, std::move(work));
  for (;;) {
    if (std::optional<Reply> reply = job.wait().reply) return std::move(*reply);
    expect_client(exchange);
  }
}

void Backend::add_warnings(const Toolbox& toolbox, Reply& reply) const {
  if (reply.was_refused()) return;
  log_withheld(reply.withheld);
  if (std::optional<std::string> warning = model_.warning_about(toolbox.everything()->tools))
    reply.warnings.push_back(std::move(*warning));
}

void read_guard(Fields& body, DecodeOptions& options) {
  const auto named = [](const Json& name) { return guard_named(name.as_string()); };
  options.guard = body.read("guard", named).value_or(options.guard);
}

void expect_client(const http::Exchange& exchange) {
  if (exchange.client_has_left())
    throw HttpError(400, "cancelled",
                    "the client closed its side of the connection before the answer");
}

}  // namespace needle::cli::serve
