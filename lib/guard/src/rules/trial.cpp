#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "rules/rules.h"

namespace needle::guard {
namespace {

std::string spoken(const Json& option) {
  if (!option.is_string()) return option.dump();
  std::string text = option.as_string();
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string question_about(const Argument& argument) {
  const std::string name = argument.key.text({0, argument.key.size()});
  constexpr std::size_t kMostSpoken = 5;
  if (argument.options.size() > kMostSpoken) return fmt::format("Which {}?", name);
  if (argument.options.size() > 1) {
    std::vector<std::string> options;
    for (const Json* option : argument.options) options.push_back(spoken(*option));
    return fmt::format("Which {}: {} or {}?", name,
                       fmt::join(options.begin(), options.end() - 1, ", "), options.back());
  }
  if (argument.takes_time || argument.moment.minute || argument.key.back().is(Sense::hour_key))
    return argument.moment.day ? "On what day, and at what time?" : "At what time?";
  if (argument.takes_date || argument.moment.day) return "On what day?";
  if (argument.key.size() == 1 && argument.is_named_for_unit && name.ends_with('s') &&
      argument.unit->dimension != Dimension::temperature)
    return fmt::format("How many {}?", name);
  if (argument.key.back().is(Sense::target))
    return argument.takes_numbers ? "To what?" : "To whom?";
  return fmt::format("What {}?", name.empty() ? "value" : name);
}

}  // namespace

bool Trial::is_near(std::size_t word) const {
  const Clause& clause = request.clause_of(word);
  if (&clause == scope.clause) return true;
  const bool is_later_order =
      &clause > scope.clause && clause.is_whole && context.is_answered[request.clause_at[word]];
  return clause.part == scope.clause->part && clause.mood == Mood::asks && !is_later_order;
}

bool Trial::is_own(std::size_t word) const {
  return is_near(word) && (&request.clause_of(word) == scope.clause ||
                           !context.is_answered[request.clause_at[word]]);
}

bool Trial::is_taken(Span span) const {
  for (std::size_t i = span.first; i < span.end; ++i)
    if (context.is_taken[i]) return true;
  return false;
}

bool Trial::correct(const Argument& argument, Json value, Span from) {
  if (!argument.allows(value)) return false;
  for (std::size_t i = from.first; i < from.end; ++i) context.is_taken[i] = true;
  changes.push_back(
      {&argument, std::move(value), fmt::format("the request says \"{:.80}\"", words.text(from))});
  return true;
}

void Trial::drop(const Argument& argument) {
  changes.push_back({&argument, std::nullopt, "the request does not give it"});
}

const Change* Trial::change_of(const Argument& argument) const {
  const auto found = std::ranges::find(changes, &argument, &Change::argument);
  return found != changes.end() ? &*found : nullptr;
}

Objection Trial::missing(const Argument& argument) const {
  return {Reason::missing_value, argument.path,
          fmt::format("the request does not settle {:.100}", argument.path), Guard::on,
          question_about(argument)};
}

Objection Trial::left_over(Span span) const {
  return {Reason::left_over, "",
          fmt::format("the request says \"{:.80}\", which no argument takes", words.text(span))};
}

}  // namespace needle::guard
