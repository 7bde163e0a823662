#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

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

}  // namespace needle
