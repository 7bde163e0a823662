// Which tools a request offers, and what the model has to do with them.
#pragma once

#include <optional>

#include "serve/chat_request.h"

namespace needle::cli::serve {

struct ResponseFormat {
  Tool tool;        // that stands for it
  const char* key;  // in the body
  bool has_schema;
};

// `format` is a chat request's response_format, or the text.format of the Responses API. It is
// empty for plain text.
std::optional<ResponseFormat> read_format(Fields format, const char* key, ChatRequest& request);

// Reads "tools", "tool_choice" and "parallel_tool_calls" into the request.
void read_tools(Fields& body, const Defaults& defaults, std::optional<ResponseFormat> format,
                ChatRequest& request);

}  // namespace needle::cli::serve
