// An engine for many threads that has no thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "needle/chat/batch.h"

namespace needle::chat {

// All turns are in one Batch. Whichever caller needs progress runs the next pass, for the others
// too, and they wait for it. So it also works where there is only one thread, as in WebAssembly.
class SharedEngine {
 public:
  struct Text {
    Part part;  // reasoning or prose
    std::string text;
  };
  struct Cancelled {};
  // A turn's last event is a Reply or Cancelled. Nothing is a pass that brought no text.
  using Event = std::variant<std::monostate, Text, Reply, Cancelled>;

  // A turn that is under way, or whose events have yet to be taken.
  class Turn {
    friend SharedEngine;
    std::shared_ptr<Conversation> conversation_;
    std::deque<Event> events_;
    std::exception_ptr failure_;
    bool has_ended_ = false;
  };

  SharedEngine(std::shared_ptr<const LanguageModel> model, EngineOptions options)
      : engine_(std::move(model), std::move(options)), batch_(engine_, Priority::latency) {}

  const LanguageModel& model() const { return engine_.model(); }

  // Returns use(the engine), which runs between two passes. All else that is done with the engine
  // or its conversations must be done through this.
  template <typename Use>
  auto alone(Use use) {
    const Exclusive exclusive(*this);
    return use(engine_);
  }

  std::shared_ptr<Turn> start(const std::shared_ptr<Conversation>& conversation,
                              std::string_view input, DecodeOptions options);

  // Waits for one pass at most. It throws what that pass threw, which ends the turn.
  Event next(Turn& turn);

  // Unless its Reply has been taken, the conversation is left as if the turn had not started.
  void cancel(Turn& turn);

 private:
  class Exclusive {
   public:
    explicit Exclusive(SharedEngine& shared);
    Exclusive(const Exclusive&) = delete;
    Exclusive& operator=(const Exclusive&) = delete;
    ~Exclusive();

   private:
    SharedEngine& shared_;
  };

  void post(Turn& turn, Event event);
  void run_pass(std::unique_lock<std::mutex>& lock);

  // These belong to whoever has set is_busy_.
  Engine engine_;
  Batch batch_;
  std::vector<std::shared_ptr<Turn>> turns_;  // those in the batch

  std::mutex mutex_;  // for the rest, and for each Turn
  std::condition_variable changed_;
  bool is_busy_ = false;
  std::size_t waiting_for_engine_ = 0;  // they go before the next pass
  std::size_t passes_ = 0;
};

}  // namespace needle::chat
