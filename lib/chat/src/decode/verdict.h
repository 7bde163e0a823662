#pragma once

#include "decode/decode_task.h"
#include "needle/chat/reply.h"
#include "needle/tools/offer.h"

namespace needle::chat {

// What a finished answer is judged against.
struct Question {
  const Offer* offer;  // null for raw text, which is not judged
  Evidence evidence;   // what the conversation gives of it; the rest comes from the answer
  bool expects_call;
  const DecodeOptions& options;
};

// Parses and validates the calls, and puts them through the guard. It leaves out timings.
Reply judge(const LanguageModel& model, const DecodeTask& task, const Question& question);

}  // namespace needle::chat
