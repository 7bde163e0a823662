#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>

#include "needle/grammar/grammar.h"

namespace needle {

// Random texts of a grammar, the same on every platform for one seed.
class Sampler {
 public:
  static constexpr std::size_t kMaxBytes = 4 << 20;

  Sampler(Grammar grammar, std::uint64_t seed) : grammar_(std::move(grammar)), random_(seed) {}

  // It is an Error if the grammar is empty, or demands more than kMaxBytes.
  std::string next();

 private:
  Grammar grammar_;
  std::mt19937_64 random_;
};

}  // namespace needle
