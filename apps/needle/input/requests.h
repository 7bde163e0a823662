// Where the requests of `generate` and `run` come from: an argument, all of standard input, each
// line of it, or a conversation on the terminal.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "commands/generate.h"

namespace needle::cli {

// What a command does with its requests.
struct RequestHandler {
  struct Answered {
    Exit exit;
    Reply reply;  // this and `completes` are as in TakeTurn
  };
  std::function<Answered(Conversation& conversation, const std::string& request, bool completes)>
      answer;
  // Prints what stands for the answer to a line that cannot be read.
  std::function<void(const Error& error)> refuse;
};

class Requests {
 public:
  // If there is one request, this reads it, so that an empty one fails before anything is loaded.
  explicit Requests(const GenerateOptions& options);

  // With --show-prompt, the prompt is printed and the handler is not used.
  Exit answer_all(const Generator& generator, const RequestHandler& handler) const;

 private:
  const GenerateOptions& options_;
  std::optional<std::string> only_;
};

// The exit code of several requests: bad input counts before a negative answer.
Exit worse_of(Exit first, Exit second);

}  // namespace needle::cli
