// A string is the user's, and not the model's or the schema's.
#include <algorithm>

#include "needle/formats/text/unicode.h"
#include "rules/rules.h"

namespace needle::guard {
namespace {

bool is_example(const Argument& argument) {
  const std::string value = case_folded(argument.value->as_string());
  const auto has_it = [&](std::string_view text) {
    return case_folded(text).find(value) != text.npos;
  };
  return has_it(argument.description_text) ||
         (argument.examples != nullptr && has_it(argument.examples->dump()));
}

}  // namespace

void locate_strings(const Request& request, Call& call) {
  for (Argument& argument : call.arguments) {
    if (!argument.is_free_text()) continue;
    const Words value(argument.value->as_string());
    // Its start is enough to place it, and keeps the time linear.
    constexpr std::size_t kStart = 8;
    const std::size_t length = std::min(value.size(), kStart);
    for (std::size_t first = 0; first < request.words.size() && length > 0; ++first) {
      std::size_t same = 0;
      while (same < length && request.words[first + same].stem == value[same].stem) ++same;
      if (same == length) argument.given_at.push_back({first, first + length});
    }
  }
}

Finding check_string(const Trial& trial, const Argument& argument) {
  if (!trial.reads_words() || !argument.is_free_text() || argument.is_default())
    return std::nullopt;
  const Words value(argument.value->as_string());
  const bool is_needed = trial.call.acts() && argument.is_required && argument.holder->is_object();
  // "Remind me of something". A message may well say just that, and then it is quoted.
  if (is_needed && !value.empty() && value[0].length(Sense::placeholder) == value.size() &&
      (argument.given_at.empty() || !trial.words[argument.given_at[0].first].is_quoted))
    return trial.missing(argument);

  if (!argument.given_at.empty() || !needs_grounding(argument) ||
      argument.key.has(Sense::inferred_key) || trial.context.said.have_part_of(value) ||
      trial.context.facts.have_part_of(value) || trial.context.earlier.have_part_of(value) ||
      trial.context.said.mention(argument))
    return std::nullopt;
  // A time or a date in some other layout has none of the request's words.
  const bool has_digits = std::ranges::any_of(value, &Word::is_numeral);
  if (has_digits && (!trial.request.quantities.empty() || !trial.request.dates.empty() ||
                     !trial.request.times.empty()))
    return std::nullopt;
  const bool is_copied = is_example(argument) && !argument.description.has(Sense::default_word) &&
                         (trial.call.acts() || argument.is_required);
  return is_copied || is_needed ? Finding(trial.missing(argument)) : std::nullopt;
}

}  // namespace needle::guard
