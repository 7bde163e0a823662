#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "needle/model/forward.h"

namespace needle::model {

// Adds `tokens` to the sequence, and calls visit(i, logits) with the logits after each tokens[i],
// from i = `first` on. Only a few rows of logits exist at a time. If the model's file is
// overwritten meanwhile, it throws before any wrong logits are visited.
template <typename Visit>
void each_logits(ForwardPass& pass, Sequence& sequence, std::span<const TokenId> tokens,
                 std::size_t first, Visit visit) {
  constexpr std::size_t kRowsAtOnce = 32;
  const std::size_t width = pass.model().geometry().logit_count();
  std::vector<std::size_t> rows;
  for (std::size_t start = 0; start < tokens.size(); start += pass.chunk()) {
    const std::size_t end = std::min(start + pass.chunk(), tokens.size());
    const ForwardPass::Segment segment{&sequence, tokens.subspan(start, end - start),
                                       std::max(start, first) - start};
    pass.run({&segment, 1});
    for (std::size_t i = std::max(start, first); i < end; i += rows.size()) {
      rows.resize(std::min(kRowsAtOnce, end - i));
      std::iota(rows.begin(), rows.end(), i - start);
      const std::span<const float> logits = pass.logits(rows);
      pass.model().expect_unchanged();
      for (std::size_t k = 0; k < rows.size(); ++k) visit(i + k, logits.subspan(k * width, width));
    }
  }
}

}  // namespace needle::model
