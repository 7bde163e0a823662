#pragma once

#include <string_view>
#include <vector>

#include "decode/decode_task.h"
#include "needle/chat/reply.h"
#include "tools/offer.h"

namespace needle::chat {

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
Reply judge(const LanguageModel& model, const DecodeTask& task, const Question& question);

}  // namespace needle::chat
