// The body of POST /v1/chat/completions, in the engine's terms.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "needle/chat/prompt/messages.h"
#include "serve/backend.h"

namespace needle::cli::serve {

struct ChatRequest {
  std::string system;
  chat::ChatHistory history;
  WantedTools tools;
  DecodeOptions decoding;
  // The tool that stands for response_format. The arguments of a call to it are the content.
  std::optional<std::string> format_tool;
  bool streams = false;
  bool streams_usage = false;
};

// Whatever cannot be honoured is a FieldError.
ChatRequest read_chat_request(const Defaults& defaults, const Json& json);

}  // namespace needle::cli::serve
