#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "needle/grammar/matcher.h"

namespace needle::grammar {

// Tokens by their bytes. The root is node 0.
struct ByteTrie {
  struct Node {
    std::uint32_t first_child;
    std::uint32_t first_token;  // in `tokens`: those that end here, then those that go on
    std::uint32_t own_tokens_end;
    std::uint32_t tokens_end;
    std::uint16_t child_count;
  };

  std::vector<Node> nodes;          // each one's children lie together, in rising order
  std::vector<std::uint8_t> bytes;  // [nodes]: the one that leads to each
  std::vector<std::uint32_t> tokens;

  void insert_tokens(std::uint32_t first, std::uint32_t end, TokenMask& mask) const {
    for (std::uint32_t i = first; i < end; ++i) mask.insert(tokens[i]);
  }
};

// Nearly all tokens are plain: whole characters that stand for themselves inside a JSON string. In
// a string they can be judged by its automaton alone, and in most strings by their length alone.
struct TokenIndex {
  // Longer tokens do not count as plain, which bounds the table of masks.
  static constexpr std::size_t kLongestPlain = 32;

  explicit TokenIndex(std::span<const std::string> tokens);

  std::size_t size;
  std::size_t longest_bytes = 0;
  ByteTrie plain;
  ByteTrie quoted;      // with a quotation mark, which may end a string
  ByteTrie others;      // escapes, controls, parts of characters
  TokenMask free_text;  // of `plain` and `others`, those that any string may go on with
  std::vector<TokenMask> plain_up_to;  // [kLongestPlain + 1], by length in characters
};

}  // namespace needle::grammar
