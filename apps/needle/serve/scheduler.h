// The one thread that runs the engine, and how the other threads give it work.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "needle/chat/batch.h"

namespace needle::cli::serve {

struct Turn {
  std::shared_ptr<Conversation> conversation;
  Input input;
  DecodeOptions options;
};

// Runs on the engine's thread. A turn that it returns joins the batch.
using Work = std::function<std::optional<Turn>(Engine& engine)>;

class Job;

// Starts jobs in the order that they come, between the steps of one Batch. It outlives its jobs.
class Scheduler {
 public:
  explicit Scheduler(Engine& engine);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

 private:
  friend class Job;

  void run();
  bool wait_for_work();
  void drop_cancelled();
  Job* take_next();
  void start(Job& job);
  void step();
  void end(Job& job, Reply reply, std::exception_ptr failure = nullptr);

  // The engine's thread has these to itself.
  struct Running {
    Job* job;
    const Conversation* conversation;
  };
  Engine& engine_;
  Batch batch_;
  std::vector<Running> running_;

  std::mutex mutex_;  // for the rest, and for what changes in every job
  std::condition_variable wake_;
  std::deque<Job*> queue_;
  bool stopping_ = false;
  std::thread thread_;
};

// Work that is queued when the job is made. Destroying the job cancels it, and waits until the
// engine has let go; so the work may refer to anything that outlives the job.
class Job {
 public:
  struct Piece {
    Part part;
    std::string text;
  };
  struct Progress {
    bool has_begun = false;
    std::vector<Piece> pieces;   // since the last call
    std::optional<Reply> reply;  // once, at the end; blank for work without a turn
  };

  // What wait() returns for, besides the end. `text` is the turn's start, its reasoning and its
  // prose.
  enum class Report { end, text };

  Job(Scheduler& scheduler, Work work, Report report = Report::end);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // Returns within a tenth of a second, with news or without. It throws what the work threw.
  Progress wait();

 private:
  friend class Scheduler;

  void hear(Part part, std::string_view text);

  Scheduler& scheduler_;
  Work work_;
  Report report_;

  std::condition_variable changed_;
  Progress progress_;
  std::exception_ptr failure_;
  bool has_news_ = false;
  bool is_cancelled_ = false;
  bool has_ended_ = false;
};

}  // namespace needle::cli::serve
