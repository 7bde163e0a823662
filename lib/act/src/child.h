#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "needle/act/program.h"
#include "process_group.h"

namespace needle::act {

using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline Deadline after(Seconds time) { return std::chrono::steady_clock::now() + time; }
inline Seconds time_until(Deadline deadline) { return deadline - std::chrono::steady_clock::now(); }

// A running program, with pipes to its stdin and stdout. Its stderr is ours. Nothing here waits
// without a deadline. Destroying it ends the program and whatever that started.
class Child {
 public:
  explicit Child(const Program& program);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // What the pipe has no room for is written during read(), so neither side can block the other.
  void write(std::string_view text);
  std::size_t unwritten() const { return unwritten_.size(); }
  // Closes its stdin, once all has been written.
  void end_input();

  enum class Event { output, ended, timed_out };
  // Appends the next piece of its stdout.
  Event read(std::string& output, Deadline deadline);

  bool has_exited();
  bool wait_for_exit(Deadline deadline);

  // These three are for a child that has exited.
  bool succeeded() const;
  std::string how_it_ended() const;  // such as "exited with 2"
  // Lets what it started outlive this object and our process. What that prints is discarded.
  void release_jobs();

 private:
  void flush();

  ProcessGroup group_;
  Pipe input_;
  Pipe output_;
  pid_t id_ = -1;
  std::optional<int> status_;  // as waitpid() gives it
  std::string unwritten_;
  bool input_ends_ = false;
};

}  // namespace needle::act
