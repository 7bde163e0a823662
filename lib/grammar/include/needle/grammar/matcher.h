#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/grammar/grammar.h"

namespace needle {

// A set of token ids.
struct TokenMask {
  std::vector<std::uint64_t> words;  // id i is bit i % 64 of word i / 64

  void clear(std::size_t vocabulary_size) { words.assign((vocabulary_size + 63) / 64, 0); }
  void insert(std::size_t id) { words[id / 64] |= std::uint64_t{1} << id % 64; }
  bool contains(std::size_t id) const { return (words[id / 64] >> id % 64 & 1) != 0; }

  // `other` is of the same vocabulary.
  void insert_all(const TokenMask& other) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] |= other.words[i];
  }

  std::size_t count() const {
    std::size_t total = 0;
    for (const std::uint64_t word : words) total += std::popcount(word);
    return total;
  }

  // Calls visit(id) in rising order. The time follows the number of ids, not the vocabulary.
  template <typename Visit>
  void for_each(Visit&& visit) const {
    for (std::size_t i = 0; i < words.size(); ++i)
      for (std::uint64_t rest = words[i]; rest != 0; rest &= rest - 1)
        visit(i * 64 + std::countr_zero(rest));
  }
};

namespace grammar {
struct TokenIndex;
}

// A model's tokens, arranged for finding those that a grammar allows. Constant, and cheap to copy.
class TokenTrie {
 public:
  // tokens[id] is what the token writes. One that writes nothing, such as a marker, is never
  // allowed.
  explicit TokenTrie(std::span<const std::string> tokens);

 private:
  friend class Matcher;
  std::shared_ptr<const grammar::TokenIndex> index_;
};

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
