#include "needle/chat/batch.h"

#include <algorithm>
#include <utility>

#include "needle/chat/runtime.h"

namespace needle {

void Batch::add(const std::shared_ptr<Conversation>& conversation, Conversation::Input input,
                const DecodeOptions& options, OnReply on_reply) {
  std::list<Member> joining;
  joining.push_back({conversation.get(),
                     conversation->start(std::move(input), options, std::move(on_reply)),
                     conversation});
  advance(joining);
}

void Batch::add_job(const void* owner, std::unique_ptr<chat::Job> job) {
  std::list<Member> joining;
  joining.push_back({owner, std::move(job)});
  advance(joining);
}

void Batch::remove_job(const void* owner) {
  members_.remove_if([owner](const Member& member) { return member.owner == owner; });
}

bool Batch::has_job(const void* owner) const {
  return std::ranges::count(members_, owner, &Member::owner) != 0;
}

// Asks each job for its next task. Those that have one become members, and the rest have ended.
void Batch::advance(std::list<Member>& members) {
  while (!members.empty()) {
    Member& member = members.front();
    try {
      member.task = member.job->next_task();
    } catch (const Error& error) {
      member.task = nullptr;
      member.job->refuse(error);
    }
    if (member.task != nullptr)
      members_.splice(members_.end(), members, members.begin());
    else
      members.pop_front();
  }
}

void Batch::step() {
  // If anything but an Error is thrown, there is no telling whose state it spoilt, and all leave.
  std::list<Member> stepping;
  stepping.swap(members_);
  tasks_.clear();
  for (const Member& member : stepping)
    if (std::ranges::count(tasks_, member.task) == 0) tasks_.push_back(member.task);
  try {
    engine_.runtime().executor.step(tasks_, priority_);
  } catch (const Error& error) {
    for (const Member& member : stepping) member.job->refuse(error);
    return;
  }
  advance(stepping);
}

}  // namespace needle
