#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "needle/api/openai.h"
#include "needle/chat/shared_engine.h"
#include "options/model_options.h"
#include "serve/responder.h"

namespace needle::cli::serve {

// The routes that run the model. A worker's thread calls each, and the response may follow later.
class Backend {
 public:
  // `held` is the one conversation of the vendor's routes.
  Backend(OpenedModel model, Engine& engine, api::Defaults defaults,
          std::shared_ptr<Conversation> held);
  ~Backend();

  const std::string& model_name() const { return name_; }

  // In vendor_routes.cpp.
  void complete(const Respond& respond, const Json& body);
  void reset(const Respond& respond);

  // In openai_routes.cpp.
  void chat_completions(const Respond& respond, const Json& body);
  void responses(const Respond& respond, const Json& body);
  void embeddings(const Respond& respond, const Json& body);

 private:
  using UseToolbox = std::function<void(const std::shared_ptr<const Toolbox>&)>;

  void next_turn(const Respond& respond, api::Fields& body, const DecodeOptions& options);
  void lone_query(const Respond& respond, api::Fields& body, const DecodeOptions& options);
  void answer(const Respond& respond, const std::shared_ptr<const api::ChatRequest>& request,
              const std::shared_ptr<api::Response>& response);

  // Calls `use` with the compiled tools: at once if they are cached, and otherwise on a thread that
  // only compiles, so that no request with known tools waits for it. What goes wrong goes to the
  // client, which is told the body's `key`.
  void with_toolbox(const Respond& respond, api::WantedTools tools, const char* key,
                    UseToolbox use);

  // The job responds, unless it fails or its client leaves. This sees to those two.
  static std::shared_ptr<Job> for_client(const Respond& respond, std::shared_ptr<Job> job);

  // Returns what a turn's job calls with its reply: `deliver`, after the server's own warnings are
  // added.
  Conversation::OnReply on_reply(const Respond& respond, std::shared_ptr<const Toolbox> toolbox,
                                 Conversation::OnReply deliver) const;

  OpenedModel model_;
  std::string name_;
  api::Defaults defaults_;
  Engine& engine_;  // for making jobs
  std::shared_ptr<Conversation> held_;
  ToolCache tool_cache_;
  SharedEngine shared_;
  // These come last, as they use the rest.
  http::Workers held_thread_{1};  // so that the turns of held_ come one at a time
  http::Workers compilers_{2};
  http::Workers long_list_compiler_{1};
  std::thread engine_thread_;
};

}  // namespace needle::cli::serve
