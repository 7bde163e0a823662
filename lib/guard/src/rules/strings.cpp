// A string is the user's, and not the model's or the schema's.
#include <algorithm>
#include <set>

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

// A file's name, an address or a card's digits is right only to the letter.
bool is_miscopied(const Trial& trial, const Argument& argument, const Words& value) {
  const std::string& text = argument.value->as_string();
  const bool is_code = text.find(' ') == text.npos && text.find_first_of("./@") < text.size() - 1 &&
                       !std::ranges::all_of(value, &Word::is_numeral);
  const bool is_digits = value.size() == 1 && value[0].is_numeral() &&
                         std::ranges::any_of(trial.words, [&](const Word& word) {
                           return word.is_numeral() && word.text.size() == text.size();
                         });
  if (!is_code && !is_digits) return false;
  // /tmp/a is only the start of /tmp/a/old.log.
  const auto goes_on = [&](Span span) {
    return trial.words[span.first + value.size()].joint == '/';
  };
  if (!argument.given_at.empty()) return std::ranges::all_of(argument.given_at, goes_on);
  // The model may add "https://" or a folder, but the request has a code of its own in its place.
  const bool has_code = is_digits || std::ranges::any_of(trial.words, [](const Word& word) {
                          return !word.is_spaced && !word.is_numeral();
                        });
  const bool has_name = value.size() > 1 && trial.words.has_stem(value[value.size() - 2].stem) &&
                        trial.words.has_stem(value.back().stem);
  return has_code && !has_name && !trial.context.said.mention(argument) &&
         !trial.was_told(argument);
}

// "I'm coming" for "I'm not coming".
bool drops_a_negation(const Words& words, const Words& value) {
  if (value.has(Sense::refusal) || value.has(Sense::negation) || value.has(Sense::stative))
    return false;
  std::set<std::pair<std::string_view, std::string_view>> neighbours;
  for (std::size_t at = 1; at < value.size(); ++at)
    neighbours.emplace(value[at - 1].text, value[at].text);
  for (std::size_t at = 1; at < words.size(); ++at)
    if ((words[at].is(Sense::negation) || words[at].is(Sense::negation_before_command)) &&
        neighbours.contains({words[at - 1].text, words[at + 1].text}))
      return true;
  return false;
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
  if ((is_needed && is_miscopied(trial, argument, value)) || drops_a_negation(trial.words, value))
    return trial.missing(argument);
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
