#include "needle/chat/shared_engine.h"

#include <utility>

namespace needle::chat {

SharedEngine::Exclusive::Exclusive(SharedEngine& shared) : shared_(shared) {
  std::unique_lock lock(shared_.mutex_);
  ++shared_.waiting_for_engine_;
  shared_.changed_.wait(lock, [this] { return !shared_.is_busy_; });
  --shared_.waiting_for_engine_;
  shared_.is_busy_ = true;
}

SharedEngine::Exclusive::~Exclusive() {
  const std::lock_guard lock(shared_.mutex_);
  shared_.is_busy_ = false;
  shared_.changed_.notify_all();
}

std::shared_ptr<SharedEngine::Turn> SharedEngine::start(
    const std::shared_ptr<Conversation>& conversation, std::string_view input,
    DecodeOptions options) {
  auto turn = std::make_shared<Turn>();
  turn->conversation_ = conversation;
  // A call is not streamed, since it may yet be withheld.
  options.on_text = [this, turn](Part part, std::string_view text) {
    if (part == Part::reasoning || part == Part::prose) post(*turn, Text{part, std::string(text)});
  };
  const Exclusive exclusive(*this);
  turns_.reserve(turns_.size() + 1);
  batch_.add(conversation, conversation->interpret(input), options,
             [this, turn](Reply reply) { post(*turn, std::move(reply)); });
  if (batch_.has_job(conversation.get())) turns_.push_back(turn);
  return turn;
}

void SharedEngine::post(Turn& turn, Event event) {
  const std::lock_guard lock(mutex_);
  turn.has_ended_ = !std::holds_alternative<Text>(turn.events_.emplace_back(std::move(event)));
}

SharedEngine::Event SharedEngine::next(Turn& turn) {
  std::unique_lock lock(mutex_);
  const auto has_news = [&, passes = passes_] {
    return !turn.events_.empty() || turn.has_ended_ || passes_ != passes;
  };
  changed_.wait(lock, [&] { return has_news() || (!is_busy_ && waiting_for_engine_ == 0); });
  if (!has_news()) run_pass(lock);
  if (turn.failure_) std::rethrow_exception(turn.failure_);
  if (turn.events_.empty()) return turn.has_ended_ ? Event(Cancelled{}) : Event();
  Event event = std::move(turn.events_.front());
  turn.events_.pop_front();
  return event;
}

void SharedEngine::run_pass(std::unique_lock<std::mutex>& lock) {
  is_busy_ = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    batch_.step();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  std::erase_if(turns_, [&](const std::shared_ptr<Turn>& turn) {
    if (batch_.has_job(turn->conversation_.get())) return false;
    if (!std::exchange(turn->has_ended_, true)) turn->failure_ = failure;
    return true;
  });
  ++passes_;
  is_busy_ = false;
  changed_.notify_all();
}

void SharedEngine::cancel(Turn& turn) {
  const Exclusive exclusive(*this);
  const std::lock_guard lock(mutex_);
  if (std::erase_if(turns_, [&](const auto& each) { return each.get() == &turn; }) > 0)
    batch_.remove(*turn.conversation_);
  const Reply* reply = turn.events_.empty() ? nullptr : std::get_if<Reply>(&turn.events_.back());
  if (reply != nullptr && !reply->was_refused()) turn.conversation_->pop_turn();
  turn.events_.clear();
  turn.has_ended_ = true;
}

}  // namespace needle::chat
