#pragma once

#include <functional>
#include <memory>
#include <string>

#include "needle/chat/cache/tool_cache.h"
#include "needle/chat/prompt/fields.h"
#include "needle/chat/scheduler.h"
#include "options/model_options.h"
#include "serve/responder.h"
#include "serve/worker_pool.h"

namespace needle::cli::serve {

using chat::Fields;

// What a request gets unless it says otherwise.
struct Defaults {
  std::shared_ptr<Toolbox> toolbox;
  std::string system;
  DecodeOptions decoding;
  ToolboxOptions toolbox_options;  // for the tools that a request brings
  std::optional<std::string> decline_text;
};

struct WantedTools {
  ToolList list;
  ToolboxOptions options;
  const char* field = "tools";  // of the request, to blame if they cannot be compiled
};

// What the routes share. Any thread may use it.
class Backend {
 public:
  using Start = std::function<std::unique_ptr<chat::Job>(Engine& engine)>;

  Backend(OpenedModel model, Engine& engine, Defaults defaults);

  const std::string& model_name() const { return name_; }
  const Defaults& defaults() const { return defaults_; }
  // For making conversations. Only the engine's thread may run them.
  Engine& engine() const { return engine_; }

  // Calls `use` with the compiled tools: at once if they are cached, and otherwise on a thread that
  // only compiles, so that no request with known tools waits for it. What goes wrong goes to the
  // client.
  void with_toolbox(const Respond& respond, WantedTools tools,
                    std::function<void(const std::shared_ptr<Toolbox>&)> use);

  // Has the engine's thread start a job, which is given up if the client leaves. The job responds,
  // unless it fails. `queue` is as for Scheduler::Work.
  void submit(const Respond& respond, Start start, const void* queue = nullptr);

  // Returns what a turn's job calls with its reply: `deliver`, after the server's own warnings are
  // added. What that throws goes to the client.
  Conversation::OnReply on_reply(const Respond& respond, std::shared_ptr<Toolbox> toolbox,
                                 Conversation::OnReply deliver) const;

 private:
  OpenedModel model_;
  std::string name_;
  Defaults defaults_;
  Engine& engine_;
  chat::ToolCache tool_cache_;
  chat::Scheduler scheduler_;
  WorkerPool compilers_;  // last, as its threads use the rest
};

// A request may choose its own "guard" and "min_confidence".
void read_guard(Fields& body, DecodeOptions& options);

}  // namespace needle::cli::serve
