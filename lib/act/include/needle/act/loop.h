// The loop of `needle run`: the model answers, its calls are carried out, and it reads the results.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "needle/act/result.h"
#include "needle/chat/conversation.h"

namespace needle::act {

// One answer of the model, and what came of its calls.
struct Step {
  Reply reply;
  // One for each delivered call. That of a call which was not carried out is empty.
  std::vector<std::optional<Result>> results;
};

// What was done about one request.
struct Transcript {
  enum class End { replied, declined, dry_run, withheld, not_confirmed, max_steps, error };

  // For a request that never reached the model.
  static Transcript refusal(const Error& error) { return {{Step{Reply::refusal(error)}}}; }

  std::vector<Step> steps;  // at least one
  End end = End::error;

  bool succeeded() const;
  // What to tell the user: each call that went wrong; or else the model's reply, the results, or
  // the calls of a dry run. It is empty if there is none of these.
  std::string text() const;
  Json json() const;
};

struct DoneCall {
  Json call;
  Result result;
};

struct Loop {
  DecodeOptions decoding;
  std::size_t max_steps;
  bool dry_run;
  // Returns nothing for a call that the user does not confirm.
  std::function<std::optional<Result>(const Json& call)> carry_out;
  // Hears each answer, before its calls are carried out.
  std::function<void(Reply& reply, bool is_first)> on_reply;
  std::function<void(const std::string& warning)> warn;

  // `done` has the calls that were carried out before a question completed this request. The first
  // answer's calls are not carried out again if they are there, and are added if they are not.
  Transcript run(Conversation& conversation, const std::string& request,
                 std::vector<DoneCall>& done) const;

 private:
  Reply read_results(Conversation& conversation, const Step& step) const;
  void recall_results(std::vector<DoneCall>& done, Step& step) const;
  // Returns why the run ends here, if it does.
  std::optional<Transcript::End> act_on(Step& step, bool is_first) const;
};

}  // namespace needle::act
