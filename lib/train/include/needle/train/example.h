#pragma once

#include <cstddef>
#include <vector>

#include "needle/formats/text/vocabulary.h"

namespace needle::train {

// A prompt and its answer.
struct Example {
  std::vector<TokenId> tokens;
  std::size_t prefix_length = 0;  // of the system text and the tools: 1 or more
  std::size_t answer_start = 0;  // from here on, each token has a loss. It is past the prefix's end
};

}  // namespace needle::train
