// The bodies of POST /v1/chat/completions and /v1/responses, in the engine's terms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "needle/chat/prompt/messages.h"
#include "serve/backend.h"

namespace needle::cli::serve {

inline constexpr const char* kUsualDeclineText = "I can't do that with the tools that I have.";

struct ChatRequest {
  chat::ChatHistory history;
  const char* history_key;  // in the body
  std::string decline_text;
  std::string system;
  WantedTools tools;
  DecodeOptions decoding;
  // The tool that stands for the response format. The arguments of a call to it are the content.
  std::optional<std::string> format_tool;
  bool wants_logprobs = false;
  bool streams = false;
  bool streams_usage = false;
  Json::Object echo;                // parameters that the response repeats
  std::vector<std::string> unread;  // parameters that have no effect

  void note_unread(const Fields& object);
};

// A parameter is a FieldError only if an answer without it would mislead.
ChatRequest read_chat_request(const Defaults& defaults, const Json& json);
ChatRequest read_responses_request(const Defaults& defaults, const Json& json);

}  // namespace needle::cli::serve
