#include "backend.h"

#include <filesystem>

#include "http_error.h"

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

std::shared_ptr<Toolbox> Backend::toolbox(const std::vector<Tool>& tools, CallLimits limits) {
  std::string key = fmt::format("{} {}", limits.least, limits.most);
  for (const Tool& tool : tools) key += tool.rendered + tool.parameters.dump();
  const std::lock_guard lock(toolboxes_mutex_);
  return toolboxes_.get(key, std::max(key.size(), kLeastToolText), [&] {
    return std::make_shared<Toolbox>(tools, ToolboxOptions{defaults_.max_tools, limits});
  });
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
  if (std::optional<std::string> warning = model_.warning_about(toolbox.everything()->tools))
    reply.warnings.push_back(std::move(*warning));
}

void expect_client(const http::Exchange& exchange) {
  if (exchange.client_has_left())
    throw HttpError(400, "cancelled",
                    "the client closed its side of the connection before the answer");
}

}  // namespace needle::cli::serve
