#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "options/model_options.h"
#include "serve/fields.h"
#include "serve/http/interface.h"
#include "serve/scheduler.h"

namespace needle::cli::serve {

// What a request gets unless it says otherwise.
struct Defaults {
  std::shared_ptr<Toolbox> toolbox;
  std::string system;
  DecodeOptions decoding;
  ToolboxOptions toolbox_options;  // for the tools that a request brings
};

// What the routes share. Any thread may use it.
class Backend {
 public:
  Backend(OpenedModel model, Engine& engine, Defaults defaults, std::size_t max_queue);

  const std::string& model_name() const { return name_; }
  const LanguageModel& language_model() const { return language_model_; }
  const Defaults& defaults() const { return defaults_; }
  Scheduler& scheduler() { return scheduler_; }

  // A request holds a place in the queue until it is answered. With none free it is a 503.
  struct Leave {
    void operator()(std::atomic<std::size_t>* taken) const { --*taken; }
  };
  using Place = std::unique_ptr<std::atomic<std::size_t>, Leave>;
  Place take_place();

  // Clients send the same tools again and again, so the compiled lists are kept. They are compiled
  // on the caller's thread, while the engine goes on.
  std::shared_ptr<Toolbox> toolbox(const ToolList& list, const ToolboxOptions& options);

  // Waits for the work's end, and gives it up if the client leaves.
  Reply run(const http::Exchange& exchange, Work work);

  void add_warnings(const Toolbox& toolbox, Reply& reply) const;

 private:
  OpenedModel model_;
  std::string name_;
  const LanguageModel& language_model_;
  Defaults defaults_;
  std::size_t max_queue_;
  std::atomic<std::size_t> places_taken_{0};
  std::mutex toolboxes_mutex_;
  RecentlyUsed<std::string, std::shared_ptr<Toolbox>> toolboxes_;
  Scheduler scheduler_;
};

// A request may choose its own "guard".
void read_guard(Fields& body, DecodeOptions& options);

// An HttpError that nobody will read, if the client has left.
void expect_client(const http::Exchange& exchange);

}  // namespace needle::cli::serve
