#include "needle/chat/conversation.h"

#include <utility>

#include "planner.h"

namespace needle {
namespace {

// The start of a turn, with no answer: its plan, and perhaps the state after its prefix.
class PlanningJob final : public Job {
 public:
  PlanningJob(std::shared_ptr<chat::History> history, chat::Input input, DecodeOptions options,
              bool reads_prefix, std::function<void(chat::Plan&)> on_done)
      : history_(std::move(history)),
        input_(std::move(input)),
        options_(std::move(options)),
        reads_prefix_(reads_prefix),
        on_done_(std::move(on_done)) {}

 private:
  std::size_t length(chat::Caches& caches) const override { return planner_.length(caches); }

  chat::Task* next_task(chat::Caches& caches) override {
    chat::Task* task = planner_.next_task(caches);
    if (task == nullptr && reads_prefix_) task = planner_.read_prefix(caches);
    if (task == nullptr) on_done_(planner_.plan());
    return task;
  }

  std::shared_ptr<chat::History> history_;
  chat::Input input_;
  DecodeOptions options_;
  bool reads_prefix_;
  std::function<void(chat::Plan&)> on_done_;
  chat::Planner planner_{*history_, input_, options_};
};

std::shared_ptr<const Toolbox> for_model(std::shared_ptr<const Toolbox> toolbox,
                                         const LanguageModel& model) {
  const auto generation = static_cast<int>(model.geometry().generation);
  if (!toolbox || toolbox->options().generation == generation) return toolbox;
  ToolboxOptions options = toolbox->options();
  options.generation = generation;
  return std::make_shared<const Toolbox>(toolbox->list(), options);
}

}  // namespace

Conversation::Conversation(Engine& engine, std::shared_ptr<const Toolbox> toolbox,
                           std::string system)
    : history_(std::make_shared<chat::History>(chat::History{
          engine, for_model(std::move(toolbox), engine.model()), std::move(system)})) {}

Conversation::Input Conversation::interpret(std::string_view text) const {
  if (history_->turns.empty() || history_->turns.back().calls.empty()) return {std::string(text)};
  try {
    const Json result = Json::parse(text);
    return {result.is_object() ? "[" + result.dump() + "]" : result.dump(), true};
  } catch (const Error&) {
    return {std::string(text)};
  }
}

Reply Conversation::answer(Input input, const DecodeOptions& options) {
  Reply reply;
  history_->engine.run(
      start(std::move(input), options, [&](Reply done) { reply = std::move(done); }));
  return reply;
}

std::shared_ptr<Job> Conversation::start(Input input, const DecodeOptions& options,
                                         OnReply on_reply) {
  return chat::start_turn(history_, std::move(input), options, std::move(on_reply));
}

Conversation::Preview Conversation::preview(const Input& input, const DecodeOptions& options) {
  Preview preview;
  history_->engine.run(
      std::make_shared<PlanningJob>(history_, input, options, false, [&](chat::Plan& plan) {
        preview = {std::move(plan.prompt.text), std::move(plan.prompt.ids), plan.prefix_length,
                   std::move(plan.warnings)};
        if (plan.offer)
          for (const Tool& tool : plan.offer->tools) preview.tools_offered.push_back(tool.name);
      }));
  return preview;
}

void Conversation::append_turn(Input input, std::string_view prose, std::string_view calls,
                               std::string_view reasoning) {
  history_->add(std::move(input),
                chat::answer_prompt(history_->model(), prose, as_shown(calls), reasoning),
                calls.empty() ? Json::Array() : read_calls(Json(calls), "calls"));
}

std::string Conversation::as_shown(std::string_view calls) const {
  if (calls.empty() || !history_->toolbox) return std::string(calls);
  Json list = Json::parse(calls);
  history_->toolbox->everything().show(list);
  return list.dump();
}

void Conversation::pop_turn() {
  if (!std::exchange(history_->last_turn_failed, false) && !history_->turns.empty())
    history_->turns.pop_back();
}

std::size_t Conversation::warm_up(const DecodeOptions& options) {
  std::size_t length = 0;
  history_->engine.run(start_warm_up(options, [&](std::size_t tokens) { length = tokens; }));
  return length;
}

std::shared_ptr<Job> Conversation::start_warm_up(const DecodeOptions& options,
                                                 std::function<void(std::size_t)> on_done) {
  return std::make_shared<PlanningJob>(
      history_, Input(), options, true,
      [on_done = std::move(on_done)](const chat::Plan& plan) { on_done(plan.prefix_length); });
}

void Conversation::reset() { history_->turns.clear(); }

}  // namespace needle
