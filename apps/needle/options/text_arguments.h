// Arguments that are text, or lists of numbers.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/text/vocabulary.h"
#include "needle/model/options.h"

namespace needle::cli {

// The argument itself, or for "-" standard input, less one final line ending.
std::string text_argument(const std::string& argument);

// "5,6", or the JSON array that `needle tokenize` prints. Anything else is a UsageError.
std::vector<std::size_t> parse_numbers(std::string_view option, std::string_view text);

// An Error for a number that is not below `vocabulary_size`.
std::vector<TokenId> as_token_ids(std::string_view option, const std::vector<std::size_t>& numbers,
                                  std::size_t vocabulary_size);

// "0-5,17", with both ends included.
std::vector<PositionRange> parse_position_ranges(std::string_view option, std::string_view text);

}  // namespace needle::cli
