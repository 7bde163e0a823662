#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>

#include "needle/grammar/grammar.h"

namespace needle {

// Writes random texts that a grammar accepts. A seed gives the same texts on every platform.
class ExampleGenerator {
 public:
  static constexpr std::size_t kMaxBytes = 4 << 20;

  ExampleGenerator(Grammar grammar, std::uint64_t seed)
      : grammar_(std::move(grammar)), random_(seed) {}

  // It is an Error if the grammar is empty, or demands more than kMaxBytes.
  std::string next();

 private:
  Grammar grammar_;
  std::mt19937_64 random_;
};

}  // namespace needle
