#include "needle/chat/prompt.h"

#include <algorithm>

namespace needle::chat {
namespace {

// Refuses a huge text by its length alone, where counting its tokens would hold others up.
void refuse_hopeless(const Tokenizer& tokenizer, std::size_t max_seq_len, std::string_view text) {
  constexpr std::size_t kAlwaysCounted = std::size_t{128} << 10;
  if (text.size() <= kAlwaysCounted) return;
  std::size_t longest = 1;
  for (const Piece& piece : tokenizer.vocabulary().pieces)
    longest = std::max(longest, piece.text.size());
  if (text.size() / longest > max_seq_len)
    fail(Error::Kind::context_overflow,
         "a text of {} bytes takes at least {} tokens, and the model has {} positions", text.size(),
         text.size() / longest, max_seq_len);
}

// Text between two markers is encoded as one stretch, as it is when a whole prompt is.
class Writer {
 public:
  explicit Writer(const LanguageModel& model) : model_(model) {}

  Writer& operator<<(std::string_view text) {
    prompt_.text += text;
    return *this;
  }

  Writer& operator<<(TokenId marker) {
    flush();
    prompt_.text += model_.tokenizer().bytes(marker);
    prompt_.ids.push_back(marker);
    encoded_ = prompt_.text.size();
    return *this;
  }

  Prompt finish() {
    flush();
    return std::move(prompt_);
  }

 private:
  void flush() {
    const std::string_view stretch = std::string_view(prompt_.text).substr(encoded_);
    refuse_hopeless(model_.tokenizer(), model_.geometry().max_seq_len, stretch);
    model_.tokenizer().encode(stretch, prompt_.ids, {.dummy_prefix = false, .markers = false});
  }

  const LanguageModel& model_;
  Prompt prompt_;
  std::size_t encoded_ = 0;
};

}  // namespace

void Prompt::append(const Prompt& more) {
  text += more.text;
  ids.insert(ids.end(), more.ids.begin(), more.ids.end());
}

Prompt plain_prompt(const Tokenizer& tokenizer, std::size_t max_seq_len, std::string_view text,
                    bool markers) {
  refuse_hopeless(tokenizer, max_seq_len, text);
  Prompt prompt{std::string(text), {tokenizer.bos()}};
  tokenizer.encode(text, prompt.ids, {.markers = markers});
  return prompt;
}

std::vector<TokenId> embedding_prompt(const LanguageModel& model, std::string_view text) {
  const std::size_t positions = model.geometry().max_seq_len;
  Prompt prompt = plain_prompt(model.tokenizer(), positions, text, false);
  if (prompt.ids.size() > positions)
    fail(Error::Kind::context_overflow, "the text takes {} tokens, and the model has {} positions",
         prompt.ids.size(), positions);
  return std::move(prompt.ids);
}

Prompt prefix_prompt(const LanguageModel& model, std::string_view system, std::string_view tools) {
  const Markers& m = model.markers();
  Writer out(model);
  if (!system.empty()) out << m.turn_start << "system\n" << system << m.turn_end << "\n";
  out << m.turn_start << "user\n" << m.tools << tools << m.tools_end;

  const Tokenizer& tokenizer = model.tokenizer();
  Prompt prompt{.ids = {tokenizer.bos()}};
  if (tokenizer.has_dummy_prefix()) tokenizer.encode(" ", prompt.ids, {.dummy_prefix = false});
  prompt.append(out.finish());
  return prompt;
}

Prompt turn_prompt(const LanguageModel& model, const Input& input, bool first) {
  const Markers& m = model.markers();
  Writer out(model);
  out << "\n";
  if (input.is_tool_result)
    out << m.turn_start << "tool\n" << m.result << input.text << m.result_end;
  else if (first)
    out << input.text;
  else
    out << m.turn_start << "user\n" << input.text;
  out << m.turn_end << "\n" << m.turn_start << "assistant\n";
  return out.finish();
}

Prompt answer_prompt(const LanguageModel& model, std::string_view prose, std::string_view calls,
                     std::string_view reasoning) {
  const Markers& m = model.markers();
  Writer out(model);
  if (!reasoning.empty()) out << m.think << "\n" << reasoning << "\n" << m.think_end << "\n";
  out << prose;
  if (!calls.empty()) out << m.call << calls << m.call_end;
  out << m.turn_end;
  return out.finish();
}

}  // namespace needle::chat
