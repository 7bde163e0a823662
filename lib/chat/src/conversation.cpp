#include "needle/chat/conversation.h"

#include "needle/chat/runtime.h"
#include "turn/turn_job.h"

namespace needle {

Conversation::Conversation(Engine& engine, std::shared_ptr<Toolbox> toolbox, std::string system)
    : history_(std::make_shared<chat::History>(
          chat::History{engine, std::move(toolbox), std::move(system)})) {}

Conversation::Input Conversation::interpret(std::string_view text) const {
  if (history_->turns.empty() || !history_->turns.back().made_call) return {std::string(text)};
  try {
    const Json result = Json::parse(text);
    return {result.is_object() ? "[" + result.dump() + "]" : result.dump(), true};
  } catch (const Error&) {
    return {std::string(text)};
  }
}

Reply Conversation::answer(Input input, const DecodeOptions& options) {
  Reply reply;
  try {
    const auto job = start(std::move(input), options, [&](Reply done) { reply = std::move(done); });
    history_->engine.runtime().executor.run(*job);
  } catch (const Error& error) {
    return Reply::refusal(error);
  }
  return reply;
}

std::unique_ptr<chat::Job> Conversation::start(Input input, const DecodeOptions& options,
                                               OnReply on_reply) {
  return std::make_unique<chat::TurnJob>(history_, std::move(input), options, std::move(on_reply));
}

Conversation::Preview Conversation::preview(const Input& input, const DecodeOptions& options) {
  chat::Planner planner(*history_, input, options);
  history_->engine.runtime().executor.run(planner);
  chat::Plan& plan = planner.plan();
  std::vector<std::string> offered;
  if (plan.offer)
    for (const Tool& tool : plan.offer->tools) offered.push_back(tool.name);
  return {std::move(plan.prompt.text), std::move(plan.prompt.ids), plan.prefix_length,
          std::move(plan.warnings), std::move(offered)};
}

void Conversation::append_turn(Input input, std::string_view prose, std::string_view calls,
                               std::string_view reasoning) {
  history_->add(std::move(input),
                chat::answer_prompt(history_->model(), prose, as_shown(calls), reasoning),
                !calls.empty() && calls != "[]");
}

std::string Conversation::as_shown(std::string_view calls) const {
  if (calls.empty() || !history_->toolbox) return std::string(calls);
  Json list = Json::parse(calls);
  history_->catalog().everything().show(list);
  return list.dump();
}

void Conversation::pop_turn() {
  if (!history_->turns.empty()) history_->turns.pop_back();
}

std::size_t Conversation::warm_up(const DecodeOptions& options) {
  const Preview empty = preview({}, options);
  if (empty.prefix_length == 0) return 0;
  chat::Runtime& runtime = history_->engine.runtime();
  history_->sequence.reset();
  history_->prefix =
      runtime.await(runtime.prefixes.get(std::span(empty.ids).first(empty.prefix_length)));
  return empty.prefix_length;
}

void Conversation::reset() { history_->turns.clear(); }

}  // namespace needle
