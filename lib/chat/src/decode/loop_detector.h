#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "needle/formats/text/vocabulary.h"

namespace needle::chat {

// Notices a text that has begun to repeat itself: the same run of tokens, three or more times in a
// row, and 32 tokens or more in all.
class LoopDetector {
 public:
  // Call it once for each token, with the tokens so far.
  void observe(std::span<const TokenId> tokens) {
    for (std::size_t period = 1; period <= kLongestPeriod && period < tokens.size(); ++period) {
      std::size_t& repeated = repeated_[period - 1];
      repeated = tokens.back() == tokens[tokens.size() - 1 - period] ? repeated + 1 : 0;
      found_ = found_ || period + repeated >= std::max(3 * period, kShortestLoop);
    }
  }

  bool has_found_loop() const { return found_; }

 private:
  static constexpr std::size_t kLongestPeriod = 64;
  static constexpr std::size_t kShortestLoop = 32;

  // For each period, how many of the last tokens equal the one a period before.
  std::array<std::size_t, kLongestPeriod> repeated_{};
  bool found_ = false;
};

}  // namespace needle::chat
