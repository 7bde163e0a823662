#pragma once

#include <memory>

#include "decode/decode_task.h"
#include "needle/chat/cache/prefix_cache.h"
#include "turn/planner.h"

namespace needle::chat {

// One turn: it plans the prompt, gets the state after the prefix, decodes, and adds the answer to
// the history.
class TurnJob final : public Job {
 public:
  TurnJob(std::shared_ptr<History> history, Input input, DecodeOptions options,
          Conversation::OnReply on_reply);

  Task* next_task() override;
  void refuse(const Error& error) override;

 private:
  Task* read_prefix();
  std::size_t start_decoding(const Grammar* grammar, std::span<const TokenId> opening = {});
  void enforce_triggers();
  bool lost_sight_of_request();
  Evidence gather_evidence();
  Prompt answer_to_keep(const Reply& reply);
  Reply conclude();

  std::shared_ptr<History> history_;
  Input input_;
  DecodeOptions options_;
  Conversation::OnReply on_reply_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> prefill_end_;  // set when the first answer is finished

  Planner planner_;
  std::shared_ptr<Prefill<PrefixCache::State>> prefill_;
  std::unique_ptr<model::Sequence> sequence_;
  std::unique_ptr<DecodeTask> decoding_;
  std::size_t tokens_computed_ = 0;  // of the prompt
};

}  // namespace needle::chat
