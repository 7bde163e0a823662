// The decoding loop. All that runs the model is a Job, which advances a pass at a time. So a long
// one keeps no other waiting, and any can be given up between two passes.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/archive.h"
#include "needle/formats/text/vocabulary.h"
#include "needle/model/options.h"

namespace needle {

class LanguageModel;
namespace chat {
struct Caches;
class Pass;
class Task;
}  // namespace chat
namespace model {
struct Window;
}

// An archive made ready to run, with its tokenizer. It is constant, so any number of engines on any
// threads may share it.
std::shared_ptr<const LanguageModel> load_model(const Archive& archive, Arithmetic arithmetic = {},
                                                FileUse file_use = FileUse::while_running);

struct EngineOptions {
  // These two are for an engine that loads its own model.
  Arithmetic arithmetic;
  FileUse file_use = FileUse::while_running;
  PassOptions pass;
  // 0 turns it off. Unless it is given, it is the header's, and stretches back to the start of the
  // request that is being answered.
  std::optional<std::size_t> kv_window;
  std::vector<PositionRange> sinks;  // pinned besides a conversation's prefix
  std::optional<std::filesystem::path> prefix_cache;
  // For a folder that the user did not ask for. It is then private to them, it is used only where
  // that saves time, and a failure to write to it is not reported.
  bool prefix_cache_is_implicit = false;

  // The window over text that has no prefix, or over a conversation that has one.
  model::Window window(const Geometry& geometry, std::size_t prefix_length = 0) const;
};

// Work that leads to one result. A turn, for example, may embed its tools, read its prefix and then
// decode. Making a job runs no model, so any thread may do it.
class Job {
 public:
  virtual ~Job() = default;

  // Whether it has delivered its result, has failed, or was given up.
  bool has_ended() const { return state_ == State::ended; }

  // Asked before each pass. Once it is true, the job is given up.
  std::function<bool()> is_abandoned;
  // Hears of a failure that the job's result has no place for. Without it, Engine::step throws.
  std::function<void(const std::exception_ptr&)> on_failure;

 protected:
  // About how many tokens it has to read.
  virtual std::size_t length(chat::Caches& caches) const = 0;
  // The unfinished task that it waits for, which other jobs may share. When there is none, it
  // delivers its result and returns null.
  virtual chat::Task* next_task(chat::Caches& caches) = 0;
  // Ends it, for an exception from next_task() or from a pass.
  virtual void fail(const std::exception_ptr& failure);

 private:
  friend class Engine;
  enum class State { ready, advancing, ended };

  std::atomic<State> state_ = State::ready;
  chat::Task* task_ = nullptr;
  std::size_t ticket_ = 0;   // its place in the order of arrival
  std::size_t arrival_ = 0;  // the number of steps before it
  std::size_t weight_ = 0;   // its length, and one more for each step that it has run
};

// What a pass does when a long prompt and short answers share it.
enum class Priority {
  throughput,  // fill every pass
  latency,     // keep the passes short, and read the long prompt a few tokens at a time
};

struct Embeddings {
  std::vector<std::vector<float>> vectors;
  std::size_t tokens = 0;  // that were read for them
};

// The threads that run a model, the caches of what they have computed, and the jobs that are under
// way. Any number of conversations may share an engine, and one thread at a time may call it.
class Engine {
 public:
  using Jobs = std::vector<std::shared_ptr<Job>>;

  // More jobs at once gain little speed, and each has a KV cache of its own.
  static constexpr std::size_t kUsualJobs = 16;

  explicit Engine(std::shared_ptr<const LanguageModel> model, EngineOptions options = {});
  explicit Engine(const Archive& archive, const EngineOptions& options = {})
      : Engine(load_model(archive, options.arithmetic, options.file_use), options) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // These are constant, so any thread may call them.
  const LanguageModel& model() const { return *model_; }
  const EngineOptions& options() const { return options_; }
  std::size_t threads() const;
  std::size_t embedding_size() const;

  // A vector of length 1 for BOS + text: the embedding head's, or in a generation 3 model without
  // one the confidence head's pools. It is an Error if there is neither.
  std::vector<float> embed(std::string_view text);
  std::shared_ptr<Job> embedding(std::span<const std::string> texts,
                                 std::function<void(Embeddings)> on_done) const;

  // Reads tokens as a conversation would, whose prefix is the first `prefix_length` of them. It
  // visits the logits after each token from the position `first` on.
  void score(std::vector<TokenId> tokens, std::size_t prefix_length, std::size_t first,
             std::function<void(std::span<const float> logits)> visit);

  void submit(std::shared_ptr<Job> job);
  // Ends the job. Its callbacks are not called again.
  void cancel(Job& job);
  void cancel_all();
  bool is_idle() const { return waiting_.empty() && running_.empty(); }

  // One pass of the model, for all the jobs that are running. Their callbacks are called from here,
  // and may submit, cancel and run others.
  void step(Priority priority = Priority::throughput);

  // Submits the jobs, and steps. If the engine itself fails, the jobs hear of it in the caller's
  // place.
  void step_with(Jobs arrivals, Priority priority);

  // Submits the job, and steps until it has ended.
  void run(const std::shared_ptr<Job>& job);

 private:
  void drop_abandoned_jobs();
  void admit_waiting_jobs();
  static void move(std::shared_ptr<Job> job, Jobs& from, Jobs& to);
  void advance_jobs();
  void run_pass(Priority priority);
  void fail_jobs(Jobs jobs, const std::exception_ptr& failure);

  std::shared_ptr<const LanguageModel> model_;
  EngineOptions options_;
  std::unique_ptr<chat::Pass> pass_;
  std::unique_ptr<chat::Caches> caches_;
  Jobs waiting_;  // both are in the order of arrival
  Jobs running_;
  std::size_t tickets_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace needle
