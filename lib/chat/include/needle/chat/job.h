#pragma once

#include "needle/formats/error.h"

namespace needle {

// What a batch does when a long prompt and short answers share its passes.
enum class Priority {
  throughput,  // fill every pass
  latency,     // keep the passes short, and read the long prompt a few tokens at a time
};

namespace chat {

class Task;

// A series of tasks that leads to one result. A turn, for example, may embed its tools, read its
// prefix and then decode. Destroying a job gives up its work.
class Job {
 public:
  virtual ~Job() = default;

  // The unfinished task that the job waits for, which other jobs may share. It is null once the
  // job has delivered its result.
  virtual Task* next_task() = 0;

  // Ends the job, for an Error from next_task() or from a pass. A Batch calls it while that is
  // being handled.
  virtual void refuse(const Error& error) { throw Error(error); }
};

}  // namespace chat
}  // namespace needle
