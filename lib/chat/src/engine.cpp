#include "needle/chat/engine.h"

#include <algorithm>
#include <utility>

#include "caches.h"
#include "needle/model/softmax.h"

namespace needle {
namespace {

using chat::Caches;
using chat::Task;

// Embeds texts one after another.
class EmbeddingJob final : public Job {
 public:
  EmbeddingJob(std::vector<std::vector<TokenId>> texts, std::function<void(Embeddings)> on_done)
      : texts_(std::move(texts)), on_done_(std::move(on_done)) {
    for (const std::vector<TokenId>& text : texts_) result_.tokens += text.size();
  }

 private:
  std::size_t length(Caches& /*caches*/) const override { return result_.tokens; }

  Task* next_task(Caches& caches) override {
    if (current_ && !current_->is_finished()) return current_.get();
    if (current_) result_.vectors.push_back(current_->value());
    if (result_.vectors.size() == texts_.size()) {
      on_done_(std::move(result_));
      return nullptr;
    }
    current_ = caches.embedder.embed(std::move(texts_[result_.vectors.size()]));
    return current_.get();
  }

  std::vector<std::vector<TokenId>> texts_;
  std::function<void(Embeddings)> on_done_;
  std::shared_ptr<chat::Embedding> current_;
  Embeddings result_;
};

// For Engine::score. After the prefix, it is its own task.
class ScoringJob final : public Job, Task {
 public:
  ScoringJob(std::vector<TokenId> tokens, std::size_t prefix_length, std::size_t first,
             std::function<void(std::span<const float>)> visit)
      : tokens_(std::move(tokens)),
        prefix_length_(prefix_length),
        first_(first),
        visit_(std::move(visit)) {}

 private:
  std::size_t length(Caches& /*caches*/) const override { return tokens_.size(); }

  Task* next_task(Caches& caches) override {
    if (!prefix_) prefix_ = caches.prefixes.get(std::span(tokens_).first(prefix_length_));
    if (!prefix_->is_finished()) return prefix_.get();
    if (!sequence_)
      sequence_.emplace(caches.prefixes.new_sequence(prefix_length_)).start_from(prefix_->value());
    return is_finished() ? nullptr : this;
  }

  model::Sequence& sequence() override { return *sequence_; }
  std::span<const TokenId> unread() const override {
    return std::span(tokens_).subspan(sequence_->length());
  }
  std::size_t last_of_prompt() const override { return first_; }
  bool wants_logits_after(std::size_t position) const override { return position >= first_; }
  void observe(std::span<float> logits) override { visit_(logits); }

  std::vector<TokenId> tokens_;
  std::size_t prefix_length_;
  std::size_t first_;
  std::function<void(std::span<const float>)> visit_;
  std::shared_ptr<chat::Prefill<chat::PrefixCache::State>> prefix_;
  std::optional<model::Sequence> sequence_;
};

}  // namespace

std::shared_ptr<const LanguageModel> load_model(const Archive& archive, Arithmetic arithmetic,
                                                FileUse file_use) {
  return std::make_shared<const LanguageModel>(archive, arithmetic, file_use);
}

model::Window EngineOptions::window(const Geometry& geometry, std::size_t prefix_length) const {
  model::Window window{kv_window.value_or(geometry.kv_window), sinks};
  if (prefix_length == 0) return window;
  if (!kv_window && window.size == 0) window.size = geometry.budget_window();
  window.sinks.push_back({0, prefix_length});
  return window;
}

void Job::fail(const std::exception_ptr& failure) {
  if (!on_failure) std::rethrow_exception(failure);
  on_failure(failure);
}

Engine::Engine(std::shared_ptr<const LanguageModel> model, EngineOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      pass_(std::make_unique<chat::Pass>(model_->model(), options_.pass)),
      caches_(std::make_unique<Caches>(*model_, options_)) {}

Engine::~Engine() = default;

// How a token is generated. Each running job names the task that it waits for: tokens to read. One
// pass reads some of each task's, and hands it the logits after them. A DecodeTask picks its next
// token from those, which it then has to read. A job whose last task is finished delivers its
// result.
void Engine::step(Priority priority) {
  drop_abandoned_jobs();
  admit_waiting_jobs();
  advance_jobs();
  run_pass(priority);
  advance_jobs();
  ++steps_;
}

void Engine::drop_abandoned_jobs() {
  for (const Jobs* jobs : {&waiting_, &running_})
    for (const std::shared_ptr<Job>& job : Jobs(*jobs))
      if (job->is_abandoned && job->is_abandoned()) cancel(*job);
}

// A job waits only for those that came before it, so none starves. A newcomer may also overtake,
// unless many that are about as short are running. So long jobs keep no short one waiting, however
// many they are. An answer's length shows only as it is written, which is why weights grow.
void Engine::admit_waiting_jobs() {
  constexpr std::size_t kMostJobs = 3 * kUsualJobs;
  constexpr std::size_t kStepsAsNewcomer = 64;
  const auto count_running = [this](auto is_counted) {
    return static_cast<std::size_t>(std::ranges::count_if(running_, is_counted));
  };
  const auto is_its_turn = [&](const Job& job) {
    return count_running([&](const auto& other) { return other->ticket_ < job.ticket_; }) <
           kUsualJobs;
  };
  while (!waiting_.empty() && is_its_turn(*waiting_[0])) move(waiting_[0], waiting_, running_);

  // The newest comes first, as it is the one that may not be long.
  for (const std::shared_ptr<Job>& job : Jobs(waiting_.rbegin(), waiting_.rend())) {
    if (steps_ - job->arrival_ > kStepsAsNewcomer) break;
    if (count_running([&](const auto& other) { return other->weight_ <= 2 * job->weight_; }) >=
        kUsualJobs)
      continue;
    // To make room, the heaviest of those that overtook pauses until its turn comes.
    if (running_.size() >= kMostJobs)
      move(*std::ranges::max_element(running_.begin() + kUsualJobs, running_.end(), {},
                                     [](const auto& other) { return other->weight_; }),
           running_, waiting_);
    move(job, waiting_, running_);
  }
}

void Engine::move(std::shared_ptr<Job> job, Jobs& from, Jobs& to) {
  const Job* address = job.get();
  const auto place = std::ranges::upper_bound(to, job->ticket_, {},
                                              [](const auto& each) { return each->ticket_; });
  to.insert(place, std::move(job));
  std::erase_if(from, [address](const auto& each) { return each.get() == address; });
}

// It works on a copy of the list, which a job's callback may change.
void Engine::advance_jobs() {
  for (const std::shared_ptr<Job>& job : Jobs(running_)) {
    if (job->state_ != Job::State::ready) continue;
    job->state_ = Job::State::advancing;
    try {
      job->task_ = job->next_task(*caches_);
    } catch (...) {
      fail_jobs({job}, std::current_exception());
    }
    if (job->task_ == nullptr) cancel(*job);  // it has delivered its result
    if (!job->has_ended()) job->state_ = Job::State::ready;
  }
}

void Engine::run_pass(Priority priority) {
  Jobs jobs = running_;  // which keeps their tasks, even if a listener cancels one
  std::erase_if(jobs, [](const auto& job) { return job->state_ != Job::State::ready; });
  std::vector<Task*> tasks;
  for (const std::shared_ptr<Job>& job : jobs) {
    ++job->weight_;
    if (std::ranges::count(tasks, job->task_) == 0) tasks.push_back(job->task_);
  }
  try {
    if (!tasks.empty()) pass_->run(tasks, priority);
  } catch (...) {
    // There is no telling whose state it spoilt.
    fail_jobs(std::move(jobs), std::current_exception());
  }
}

// Each hears of it, even if one of them throws.
void Engine::fail_jobs(Jobs jobs, const std::exception_ptr& failure) {
  std::erase_if(jobs, [](const auto& job) { return job->has_ended(); });
  std::exception_ptr unheard;
  for (const std::shared_ptr<Job>& job : jobs) {
    job->state_ = Job::State::advancing;
    try {
      job->fail(failure);
    } catch (...) {
      unheard = std::current_exception();
    }
    cancel(*job);
  }
  if (unheard) std::rethrow_exception(unheard);
}

void Engine::submit(std::shared_ptr<Job> job) {
  job->ticket_ = tickets_++;
  job->arrival_ = steps_;
  job->weight_ = job->length(*caches_);
  waiting_.push_back(std::move(job));
}

void Engine::cancel(Job& job) {
  job.state_ = Job::State::ended;
  const Job* address = &job;
  for (Jobs* jobs : {&waiting_, &running_})
    std::erase_if(*jobs, [address](const auto& each) { return each.get() == address; });
}

void Engine::cancel_all() {
  for (Jobs* jobs : {&waiting_, &running_})
    for (const std::shared_ptr<Job>& job : std::exchange(*jobs, {}))
      job->state_ = Job::State::ended;
}

void Engine::step_with(Jobs arrivals, Priority priority) {
  try {
    for (const std::shared_ptr<Job>& job : arrivals) submit(job);
    step(priority);
  } catch (...) {
    // The engine itself ran out of memory. Moving the lists needs none.
    fail_jobs(std::move(arrivals), std::current_exception());
    fail_jobs(std::exchange(running_, {}), std::current_exception());
  }
}

void Engine::run(const std::shared_ptr<Job>& job) {
  submit(job);
  try {
    while (!job->has_ended()) step();
  } catch (...) {
    cancel(*job);  // its callbacks refer to the caller's variables
    throw;
  }
}

std::size_t Engine::threads() const { return pass_->threads(); }

std::size_t Engine::embedding_size() const { return caches_->embedder.size(); }

std::shared_ptr<Job> Engine::embedding(std::span<const std::string> texts,
                                       std::function<void(Embeddings)> on_done) const {
  embedding_size();  // a model that has no head for it says so first
  std::vector<std::vector<TokenId>> tokens;
  for (const std::string& text : texts) tokens.push_back(chat::embedding_prompt(*model_, text));
  return std::make_shared<EmbeddingJob>(std::move(tokens), std::move(on_done));
}

std::vector<float> Engine::embed(std::string_view text) {
  std::vector<float> vector;
  run(embedding(std::array{std::string(text)},
                [&](Embeddings done) { vector = std::move(done.vectors[0]); }));
  return vector;
}

void Engine::score(std::vector<TokenId> tokens, std::size_t prefix_length, std::size_t first,
                   std::function<void(std::span<const float>)> visit) {
  run(std::make_shared<ScoringJob>(
      std::move(tokens), prefix_length, first, [&](std::span<const float> logits) {
        model::Softmax(model_->model().kernels(), logits).expect_finite();
        visit(logits);
      }));
}

}  // namespace needle
