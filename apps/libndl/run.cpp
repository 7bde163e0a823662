#include "needle/api/run.h"

#include <algorithm>

#include "conversation.h"

struct ndl_run {  // NOLINT(readability-identifier-naming)
  ndl_conversation* conversation;
  needle::DecodeOptions decoding;
  needle::api::Run run;
  std::shared_ptr<needle::ndl::Events> turn;  // while the model answers
  bool awaits_result = false;                 // of a call that was handed out
  bool is_over = false;
};

namespace needle::ndl {
namespace {

Json with_hint(Json call, const Toolbox& toolbox) {
  const std::vector<Tool>& tools = toolbox.list().tools;
  const auto tool = std::ranges::find(tools, call.at("name").as_string(), &Tool::name);
  call.set("destructive", tool != tools.end() && tool->is_destructive);
  return call;
}

Events::Text advance(ndl_run& handle) {
  api::Run& run = handle.run;
  if (run.has_ended()) return {NDL_TRANSCRIPT, run.transcript().json().dump()};
  if (const Json* call = run.next_call())
    return {NDL_CALL, with_hint(*call, *handle.conversation->toolbox).dump()};
  if (!handle.turn)
    handle.turn = start_turn(handle.conversation, [&] {
      return TurnRequest{run.next_input(), handle.decoding};
    });
  std::variant<Events::Text, Reply> event = next_event(*handle.conversation, handle.turn);
  if (auto* text = std::get_if<Events::Text>(&event)) return std::move(*text);
  handle.turn.reset();
  run.take_reply(std::get<Reply>(std::move(event)));
  return {NDL_WORKING, ""};
}

api::Result result_in(std::string_view text) {
  if (text.size() > api::kMaxResultBytes)
    return api::Result::failure(
        fmt::format("the result is longer than the limit of {} bytes", api::kMaxResultBytes));
  return api::with_stated_failure(api::Result::from_text(text));
}

}  // namespace
}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

ndl_status ndl_run_new(ndl_conversation* conversation, const char* request, const char* options,
                       ndl_run** run, char** error) {
  return guarded(error, [&] {
    ndl_run*& result = result_at(run, "run");
    const std::shared_ptr<const Toolbox>& toolbox = not_null(conversation, "conversation")->toolbox;
    if (!toolbox || toolbox->is_empty())
      throw StatusError(NDL_BAD_TOOLS, "there are no tools to call");
    result = new ndl_run(read_options(options, [&](api::Fields& fields) {
      const api::Run::Options limits{
          count_up_to(fields, "max_steps", api::Run::kMaxSteps).value_or(api::Run::kUsualSteps),
          fields.flag("dry_run").value_or(false)};
      return ndl_run{conversation,
                     api::read_turn_settings(fields, conversation->defaults),
                     {not_null(request, "request"), limits}};
    }));
  });
}

ndl_status ndl_run_next(ndl_run* run, ndl_event* event, char** text, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(text, "text");
    *not_null(event, "event") = NDL_WORKING;
    if (not_null(run, "run")->is_over) throw StatusError(NDL_BAD_STATE, "the run is over");
    if (run->awaits_result)
      throw StatusError(NDL_BAD_STATE, "a call has no result yet; give it with ndl_run_give");
    run->is_over = true;  // if what follows fails
    const auto [kind, said] = advance(*run);
    if (kind != NDL_WORKING) result = new_string(said);
    *event = kind;
    run->is_over = kind == NDL_TRANSCRIPT;
    run->awaits_result = kind == NDL_CALL;
  });
}

ndl_status ndl_run_give(ndl_run* run, const char* result, char** error) {
  return guarded(error, [&] {
    if (!not_null(run, "run")->awaits_result)
      throw StatusError(NDL_BAD_STATE, "no call is waiting for a result");
    run->run.take_result(result != nullptr ? std::optional(result_in(result)) : std::nullopt);
    run->awaits_result = false;
  });
}

void ndl_run_free(ndl_run* run) {
  if (run != nullptr && run->turn) cancel_turn(*run->conversation, run->turn);
  delete run;
}
