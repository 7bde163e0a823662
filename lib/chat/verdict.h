#pragma once

#include <span>
#include <string_view>

#include "needle/chat/generation.h"
#include "needle/chat/reply.h"
#include "needle/chat/toolbox.h"

namespace needle {

// What a finished answer is judged against.
struct Question {
  const Offer* offer;                        // null for raw text, which is not judged
  std::span<const std::string_view> inputs;  // of the conversation, to ground arguments in
  std::string_view request;                  // the last of them that is not a tool result
  bool expects_call;
  double min_confidence;
};

// Parses and validates the calls, and weighs the confidence. It leaves out timings.
Reply judge(const LanguageModel& model, const Generation& generation, const Question& question);

}  // namespace needle
