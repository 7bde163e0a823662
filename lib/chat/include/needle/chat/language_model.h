#pragma once

#include <mutex>
#include <optional>

#include "needle/formats/archive.h"
#include "needle/grammar/matcher.h"
#include "needle/model/model.h"
#include "needle/text/tokenizer.h"

namespace needle {

// An Error if the archive has none.
Tokenizer tokenizer_of(const Archive& archive);

// The tokens that give a conversation its shape.
struct Markers {
  TokenId turn_start, turn_end;
  TokenId think, think_end;
  TokenId tools, tools_end;
  TokenId call, call_end;
  TokenId result, result_end;
  TokenId newline;
};

// A network with its tokenizer. It is constant, so threads may share it.
class LanguageModel {
 public:
  explicit LanguageModel(const Archive& archive, Arithmetic arithmetic = {},
                         FileUse file_use = FileUse::while_running);

  const Model& model() const { return model_; }
  const Geometry& geometry() const { return model_.geometry(); }
  const Tokenizer& tokenizer() const { return tokenizer_; }

  // An Error if the tokenizer lacks one. Raw text needs none of them.
  const Markers& markers() const;

  // Whether the token ends an answer: EOS, or the end of the turn.
  bool is_stop(TokenId id) const { return id == tokenizer_.eos() || id == turn_end_; }

  // The tokens that the model can write as text: no marker or control token.
  const TokenMask& text_tokens() const { return text_tokens_; }
  const TokenTrie& token_trie() const;

 private:
  Tokenizer tokenizer_;
  Model model_;
  std::optional<TokenId> turn_end_;
  TokenMask text_tokens_;
  Markers markers_{};
  std::string missing_marker_;

  mutable std::once_flag trie_made_;
  mutable std::optional<TokenTrie> trie_;
};

}  // namespace needle
