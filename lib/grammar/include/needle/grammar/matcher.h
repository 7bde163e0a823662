#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "needle/grammar/grammar.h"
#include "needle/grammar/token_mask.h"
#include "needle/grammar/token_trie.h"

namespace needle {

// The position in a grammar of a text that is being decoded. It keeps the grammar alive.
class Matcher {
 public:
  explicit Matcher(const Grammar& grammar);
  Matcher(Matcher&& other) noexcept;
  Matcher& operator=(Matcher&& other) noexcept;
  ~Matcher();

  // Makes `mask` the tokens that accept() would take. Given a token for every byte, there is at
  // least one until the text is complete.
  void fill_allowed(const TokenTrie& tokens, TokenMask& mask);

  // Adds to the text. False leaves it unchanged.
  [[nodiscard]] bool accept(std::string_view bytes);

  // The length of the longest start of `bytes` that accept() would take.
  std::size_t fitting_length(std::string_view bytes);

  // Whether the text may end here. After a complete list of calls, no token is allowed.
  bool is_complete() const;

  // All that was accepted.
  std::string_view text() const;

  // For each finished call, the offset in text() just past its closing brace. The first call
  // starts at 1, and each later one a byte after the end of the one before.
  std::span<const std::size_t> call_ends() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace needle
