// The text that the models were trained on, around what the user supplies.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/conversation.h"
#include "needle/chat/language_model.h"
#include "needle/formats/error.h"

namespace needle::chat {

struct Prompt {
  std::string text;          // without BOS or the dummy prefix
  std::vector<TokenId> ids;  // with both

  void append(const Prompt& more);
};

using Input = Conversation::Input;

// BOS and `text`, in which markers are markers if `markers` is set.
Prompt plain_prompt(const Tokenizer& tokenizer, std::size_t max_seq_len, std::string_view text,
                    bool markers);

// In all of the rest, a marker's text in what the user supplies stays ordinary characters.

// BOS and `text`. It is an Error if that does not fit.
std::vector<TokenId> embedding_prompt(const LanguageModel& model, std::string_view text);

// BOS, the system text if there is any, and the tools as a JSON array.
Prompt prefix_prompt(const LanguageModel& model, std::string_view system, std::string_view tools);

// An input, up to where the answer starts. The first one shares its turn with the tools.
Prompt turn_prompt(const LanguageModel& model, const Input& input, bool first);

// An answer that was given elsewhere: its reasoning, prose and calls as JSON text. Any may be
// empty.
Prompt answer_prompt(const LanguageModel& model, std::string_view prose, std::string_view calls,
                     std::string_view reasoning = {});

}  // namespace needle::chat
