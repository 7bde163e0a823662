// Draws labelled requests from sentences. Nothing is ever enumerated, so the cost follows the
// number of lines that are wanted, however many the sentences could give.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "needle/data/sentences.h"

namespace needle::data {

struct LineOptions {
  std::size_t count = 1000;
  std::uint64_t seed = 0;
  bool is_english = true;       // so that English words may be added: numbers, "and", "don't"
  bool holds_out_test = false;  // a fifth of each section's sentences, for a fifth as many lines
};

struct Lines {
  std::string training;  // JSON Lines
  std::string test;
  std::map<std::string, std::size_t> counts;  // of training lines, by tool or kind
  std::vector<std::string> warnings;
};

// A sentence that never gives a valid call is an Error that names its line.
Lines draw_lines(const SentenceFile& file, const LineOptions& options);

// Up to `count` lines that call the tool, in the stiff words of starter_file(). None, if its schema
// does not say enough.
std::string made_up_lines(const Tool& tool, std::size_t count);

// An Error if the sentence never gives a valid call. Otherwise, the guard's message if it never
// lets the call pass as it is.
std::optional<std::string> check_sentence(const SentenceFile& file, const Section& section,
                                          const Template& words, const LineOptions& options);

}  // namespace needle::data
