#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "needle/grammar/matcher.h"
#include "needle/text/tokenizer.h"

namespace needle::test {

// Whether the grammar can write exactly this.
bool writes(const Grammar& grammar, std::string_view text);

// The parts of `text` between single spaces.
std::vector<std::string> words_of(std::string_view text);

std::string repeated(std::string_view text, std::size_t times);

struct Tokens {
  // One of test/data/tokenizers. `extra` are further tokens, which encode() never gives.
  explicit Tokens(std::string_view name, const std::vector<std::string>& extra = {});

  Tokenizer tokenizer;
  std::vector<std::string> bytes;  // by id
  TokenTrie trie;
  std::vector<std::size_t> closers;  // those that tend to bring a text nearer its end
};

struct Walk {
  std::string text;
  bool is_complete = false;
  bool is_stuck = false;  // not complete, and no token is allowed, or one that is allowed fails
};

// Takes up to `steps` random allowed tokens, leaning towards those that close something.
Walk random_walk(const Grammar& grammar, const Tokens& tokens, std::mt19937& random,
                 std::size_t steps);

}  // namespace needle::test
