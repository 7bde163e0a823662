#include "serve/backend.h"

#include <filesystem>

#include "output/guard_report.h"

namespace needle::cli::serve {
namespace {

HttpError cancellation() {
  return {400, "cancelled", "the client closed its side of the connection before the answer"};
}

std::thread start_thread(std::function<void()> work) {
  try {
    return std::thread(std::move(work));
  } catch (const std::system_error& error) {
    fail("cannot start the engine's thread: {}", error.what());
  }
}

}  // namespace

Backend::Backend(OpenedModel model, Engine& engine, api::Defaults defaults,
                 std::shared_ptr<Conversation> held)
    : model_(std::move(model)),
      name_(std::filesystem::path(model_.name).filename().string()),
      defaults_(std::move(defaults)),
      engine_(engine),
      held_(std::move(held)),
      shared_(engine),
      engine_thread_(start_thread([this] { shared_.serve(); })) {}

Backend::~Backend() {
  shared_.stop();
  engine_thread_.join();
}

void Backend::with_toolbox(const Respond& respond, api::WantedTools tools, const char* key,
                           UseToolbox use) {
  if (const std::shared_ptr<const Toolbox> kept = tool_cache_.find(tools.list, tools.options))
    return use(kept);
  constexpr std::size_t kMostInShortList = 100;
  http::Workers& lane =
      tools.list.tools.size() > kMostInShortList ? long_list_compiler_ : compilers_;
  lane.post([this, respond, tools = std::move(tools), key, use = std::move(use)] {
    respond->attempt([&] {
      if (respond->client_has_left()) throw cancellation();
      std::shared_ptr<const Toolbox> toolbox;
      try {
        toolbox = tool_cache_.get(tools.list, tools.options);
      } catch (const Error& error) {
        throw api::FieldError(fmt::format("{}: {}", key, error.what()), key);
      }
      use(toolbox);
    });
  });
}

std::shared_ptr<Job> Backend::for_client(const Respond& respond, std::shared_ptr<Job> job) {
  job->on_failure = [respond](const std::exception_ptr& failure) {
    respond->attempt([&] { std::rethrow_exception(failure); });
  };
  job->is_abandoned = [respond] {
    if (!respond->client_has_left()) return false;
    respond->attempt([] { throw cancellation(); });
    return true;
  };
  return job;
}

Conversation::OnReply Backend::on_reply(const Respond& respond,
                                        std::shared_ptr<const Toolbox> toolbox,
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

}  // namespace needle::cli::serve
