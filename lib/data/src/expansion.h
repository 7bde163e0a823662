// Turns one sentence template into a request and its call.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "needle/data/sentences.h"
#include "values.h"

namespace needle::data {

struct Draft {
  std::string query;
  Json::Array answers;
  std::vector<std::string> reasons;
  const Section* section = nullptr;  // null unless it is one of the file's sentences as it stands
  std::size_t line = 0;

  // As the published models reason, but briefly: it quotes only words that differ from their value.
  std::string reasoning() const;
};

// What one line is drawn in.
struct Scene {
  const SentenceFile& file;
  Random& random;
  bool is_english;
  std::optional<std::chrono::sys_days> today;  // if the model will be told it
};

// One random way through the sentence. Empty if that way is too long, as one through a rule that
// uses itself may be. With `is_plain`, optional parts at its start, such as [please], are left out.
std::optional<Draft> expand_sentence(const Scene& scene, const Section& section,
                                     const Template& sentence, bool is_plain);

// An Error for a slot, a value or a rule that is wrong, even on a way that is seldom taken.
void check_names(const Scene& scene, const Section& section, const Template& sentence);

}  // namespace needle::data
