// The C interface's JSON options. Most are `needle generate`'s flags.
#pragma once

#include <optional>
#include <string>

#include "needle/chat/conversation.h"
#include "needle/chat/prompt/fields.h"
#include "status.h"

namespace needle::ndl {

Json parse_options(const char* text);
void refuse_unread(const chat::Fields& options);

// Returns read(the options). A key that it leaves unread is an error.
template <typename Read>
auto read_options(const char* text, Read read) {
  return blaming(NDL_BAD_OPTIONS, [&] {
    const Json json = parse_options(text);
    chat::Fields options(json);
    auto result = read(options);
    refuse_unread(options);
    return result;
  });
}

Arithmetic read_arithmetic(chat::Fields& options);
EngineOptions read_engine_options(chat::Fields& options);
DecodeOptions read_decode_options(chat::Fields& options, DecodeOptions defaults);

struct ConversationOptions {
  std::optional<ToolList> tools;  // absent for raw text
  ToolboxOptions toolbox;
  std::string system;
  DecodeOptions decoding;
};

// The tools are the archive's own, unless the options have some.
ConversationOptions read_conversation_options(chat::Fields& options, const Archive& archive);

}  // namespace needle::ndl
