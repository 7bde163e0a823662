#pragma once

#include <string_view>
#include <vector>

#include "needle/chat/decode/generation.h"
#include "needle/chat/reply.h"
#include "needle/chat/toolbox.h"

namespace needle {

// What a finished answer is judged against.
struct Question {
  const Offer* offer;                    // null for raw text, which is not judged
  std::vector<std::string_view> inputs;  // of the conversation, to ground arguments in
  std::string_view request;              // the last of them that is not a tool result
  std::string_view system;
  bool expects_call;
  const DecodeOptions& options;
};

// Parses and validates the calls, and puts them through the guard. It leaves out timings.
Reply judge(const LanguageModel& model, const Generation& generation, const Question& question);

}  // namespace needle
