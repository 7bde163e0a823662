#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/decode_options.h"
#include "needle/chat/engine.h"
#include "needle/chat/reply.h"
#include "needle/tools/toolbox.h"

namespace needle {

namespace chat {
struct History;
}

// Requests and their answers, after a prefix of system text and tools.
//
//   Engine engine(Archive::open("model.cact"));
//   Conversation conversation(engine, std::make_shared<Toolbox>(parse_tools(json_text)));
//   Reply reply = conversation.ask("turn on the kitchen light");
class Conversation {
 public:
  struct Input {
    std::string text;
    bool is_tool_result = false;
  };
  using OnReply = std::function<void(Reply reply)>;

  // With no toolbox, each input is raw text that is continued as it stands, and has no history.
  Conversation(Engine& engine, std::shared_ptr<const Toolbox> toolbox, std::string system = {});
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  // A bad request comes back as a refusal. An answer that fails leaves the conversation as it was.
  Reply ask(std::string_view text, const DecodeOptions& options = {}) {
    return answer(interpret(text), options);
  }

  // The two halves of ask(). JSON that follows a delivered call is its result, and anything else a
  // request.
  Input interpret(std::string_view text) const;
  Reply answer(Input input, const DecodeOptions& options = {});

  // answer() as a job. This call tokenises, ranks the tools by their words and matches triggers. A
  // conversation has one job at a time, which may outlive it.
  std::shared_ptr<Job> start(Input input, const DecodeOptions& options, OnReply on_reply);

  // The whole prompt that answer() would use. Where that would refuse, this throws the Error.
  struct Preview {
    std::string text;          // without BOS or the dummy prefix
    std::vector<TokenId> ids;  // with both
    std::size_t prefix_length;
    std::vector<std::string> warnings;
    std::vector<std::string> tools_offered;
  };
  Preview preview(const Input& input, const DecodeOptions& options);

  // Adds a turn that was answered elsewhere, with prose, calls as JSON text, or both.
  void append_turn(Input input, std::string_view prose, std::string_view calls,
                   std::string_view reasoning = {});

  // A list of calls as the model would write it, under the names that it is shown.
  std::string as_shown(std::string_view calls) const;

  // Takes back the last turn, whose answer never reached whoever asked. If that answer failed, it
  // was not kept, and there is nothing to do.
  void pop_turn();

  // Computes the prefix for an empty request ahead of time, and returns its length.
  std::size_t warm_up(const DecodeOptions& options = {});
  std::shared_ptr<Job> start_warm_up(const DecodeOptions& options,
                                     std::function<void(std::size_t)> on_done);

  // Forgets every turn. The prefix is not computed again.
  void reset();

 private:
  std::shared_ptr<chat::History> history_;  // shared with the job that is under way
};

}  // namespace needle
