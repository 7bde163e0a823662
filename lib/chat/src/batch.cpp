#include "needle/chat/batch.h"

namespace needle {

void Batch::add(std::shared_ptr<Conversation> conversation, Input input,
                const DecodeOptions& options, OnReply on_reply) {
  Generation* generation = nullptr;
  try {
    generation = &conversation->begin(std::move(input), options);
  } catch (const Error& error) {
    return on_reply(Reply::refusal(error));
  }
  if (generation->is_finished()) return on_reply(conversation->finish());
  members_.push_back({std::move(conversation), generation, std::move(on_reply)});
}

void Batch::remove(const Conversation& conversation) {
  members_.remove_if(
      [&](const Member& member) { return member.conversation.get() == &conversation; });
}

void Batch::step() {
  generations_.clear();
  for (const Member& member : members_) generations_.push_back(member.generation);
  engine_.step(generations_);

  for (auto next = members_.begin(); next != members_.end();) {
    if (!next->generation->is_finished()) {
      ++next;
      continue;
    }
    const Member member = std::move(*next);
    next = members_.erase(next);
    member.on_reply(member.conversation->finish());
  }
}

}  // namespace needle
