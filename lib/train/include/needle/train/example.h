#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "needle/formats/text/vocabulary.h"

namespace needle::train {

// A prompt and its answer, and perhaps further turns.
struct Example {
  struct Span {
    std::size_t start;
    std::size_t end;
  };

  std::vector<TokenId> tokens;
  std::size_t prefix_length = 0;  // of the system text and the tools: 1 or more
  std::vector<Span> answers;      // the tokens that have a loss. They are past the prefix's end

  bool is_answer(std::size_t position) const {
    return std::ranges::any_of(
        answers, [&](Span span) { return position >= span.start && position < span.end; });
  }
};

}  // namespace needle::train
