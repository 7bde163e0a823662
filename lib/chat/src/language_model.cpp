#include "needle/chat/language_model.h"

#include <algorithm>

namespace needle {

Tokenizer tokenizer_of(const Archive& archive) {
  const std::optional<Blob> blob = archive.tokenizer();
  if (!blob) fail("the archive has no tokenizer; build it again with --tokenizer");
  return Tokenizer(*blob);
}

LanguageModel::LanguageModel(const Archive& archive, Arithmetic arithmetic, FileUse file_use)
    : tokenizer_(tokenizer_of(archive)),
      model_(archive, arithmetic, file_use),
      turn_end_(tokenizer_.find_marker("<|im_end|>")) {
  const std::size_t count = geometry().logit_count();
  text_tokens_.clear(count);
  for (TokenId id = 0; id < count; ++id)
    if (tokenizer_.type(id) == PieceType::normal || tokenizer_.type(id) == PieceType::byte)
      text_tokens_.insert(id);

  const auto writable = [&](std::string_view name, std::optional<TokenId> id) {
    if ((!id || *id >= count) && missing_marker_.empty()) missing_marker_ = name;
    return id.value_or(0);
  };
  const auto marker = [&](std::string_view text) {
    return writable(text, tokenizer_.find_marker(text));
  };
  const std::vector<TokenId> newline = tokenizer_.encode("\n", {.dummy_prefix = false});
  markers_ = {marker("<|im_start|>"),
              marker("<|im_end|>"),
              marker("<think>"),
              marker("</think>"),
              marker("<tools>"),
              marker("</tools>"),
              marker("<tool_call>"),
              marker("</tool_call>"),
              marker("<tool_result>"),
              marker("</tool_result>"),
              writable("a newline", newline.front())};
}

const Markers& LanguageModel::markers() const {
  if (!missing_marker_.empty())
    fail("the model has no token for {}, which tool calls need; --raw runs without it",
         missing_marker_);
  return markers_;
}

const TokenTrie& LanguageModel::token_trie() const {
  std::call_once(trie_made_, [this] {
    std::vector<std::string> texts(geometry().logit_count());
    text_tokens_.for_each(
        [&](std::size_t id) { texts[id] = tokenizer_.bytes(static_cast<TokenId>(id)); });
    trie_.emplace(texts);
  });
  return *trie_;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace needle
