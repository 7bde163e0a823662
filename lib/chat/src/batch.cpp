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
  const auto is_owned = [owner](const Member& member) { return member.owner == owner; };
  members_.remove_if(is_owned);
  stepped_.remove_if(is_owned);
}

bool Batch::has_job(const void* owner) const {
  return std::ranges::count(members_, owner, &Member::owner) != 0;
}

// Asks each job for its next task, or has it refuse. Those that have a task become members, and the
// rest have ended. A job's callback may add and remove others.
void Batch::advance(std::list<Member>& members, const Error* failure) {
  while (!members.empty()) {
    std::list<Member> current;
    current.splice(current.end(), members, members.begin());
    Member& member = current.front();
    member.task = nullptr;
    if (failure != nullptr) {
      member.job->refuse(*failure);
      continue;
    }
    try {
      member.task = member.job->next_task();
    } catch (const Error& error) {
      member.job->refuse(error);
    }
    if (member.task != nullptr) members_.splice(members_.end(), current);
  }
}

void Batch::step() {
  stepped_.swap(members_);
  try {
    run_pass();
  } catch (...) {
    stepped_.clear();  // there is no telling whose state it spoilt
    throw;
  }
}

void Batch::run_pass() {
  tasks_.clear();
  for (const Member& member : stepped_)
    if (std::ranges::count(tasks_, member.task) == 0) tasks_.push_back(member.task);
  try {
    engine_.runtime().executor.step(tasks_, priority_);
  } catch (const Error& error) {
    return advance(stepped_, &error);
  }
  advance(stepped_);
}

}  // namespace needle
