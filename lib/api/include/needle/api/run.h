// The loop of `needle run` and ndl_run: the model answers, its calls are carried out, and it reads
// the results.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "needle/api/result.h"
#include "needle/chat/conversation.h"

namespace needle::api {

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

// One request. It does no work itself, but says what it needs next:
//
//   while (!run.has_ended())
//     if (const Json* call = run.next_call()) run.take_result(carry_out(*call));
//     else run.take_reply(conversation.answer(run.next_input()));
class Run {
 public:
  static constexpr std::size_t kUsualSteps = 8;
  static constexpr std::size_t kMaxSteps = 1000;

  struct Options {
    std::size_t max_steps;
    bool dry_run;
    // Hears each answer, before its calls are carried out.
    std::function<void(Reply& reply, bool is_first)> on_reply = [](Reply&, bool) {};
    std::function<void(const std::string& warning)> warn = [](const std::string&) {};
  };

  // `done` has the calls that were carried out before a question completed this request. The first
  // answer's calls are not carried out again if they are there, and are added if they are not.
  Run(std::string request, Options options, std::vector<DoneCall> done = {})
      : request_(std::move(request)), options_(std::move(options)), done_(std::move(done)) {}

  bool has_ended() const { return has_ended_; }
  const Transcript& transcript() const { return transcript_; }
  const std::vector<DoneCall>& done() const { return done_; }

  // Null if it is the model's turn.
  const Json* next_call() const;
  // Nothing stands for a call that the user does not confirm.
  void take_result(std::optional<Result> result);

  Conversation::Input next_input() const;
  void take_reply(Reply reply);

 private:
  void recall_results(Step& step);
  void move_to_next_call();
  // Why the run ends after the last step, if it does.
  std::optional<Transcript::End> ending() const;

  std::string request_;
  Options options_;
  std::vector<DoneCall> done_;
  Transcript transcript_;
  bool has_ended_ = false;
  std::size_t call_ = 0;                // the next in the last step
  std::size_t shown_bytes_ = SIZE_MAX;  // of each result
};

}  // namespace needle::api
