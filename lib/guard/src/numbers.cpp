#include "numbers.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace needle::guard {
namespace {

constexpr std::string_view kTargetWords = "to à auf a al op";
constexpr std::string_view kPrepositions = "to for at of by as à de auf für a al de por per op";
constexpr std::string_view kNoNouns =
    "and or but then please now thanks in on at for to with from of because so et und y";

// The word after a quantity that may say what it counts, if we know no such unit.
const Word* noun_after(const Text& text, const Quantity& quantity) {
  if (quantity.unit != nullptr || quantity.end == text.words.size()) return nullptr;
  const Word& word = text.words[quantity.end];
  return word.starts_clause || word.is_numeral() || is_one_of(word.text, kNoNouns) ? nullptr
                                                                                   : &word;
}

// An argument that has no unit and ends at 100 is most likely a percentage.
const Unit* likely_unit(const Argument& argument) {
  return argument.unit == nullptr && argument.most == 100 ? unit_named("%") : argument.unit;
}

bool is_other_dimension(const Quantity& quantity, const Unit* unit) {
  return quantity.unit != nullptr && unit != nullptr && quantity.unit->dimension != unit->dimension;
}

bool needs_converting(const Quantity& quantity, const Argument& argument) {
  return quantity.unit != nullptr && argument.unit != nullptr && quantity.unit != argument.unit &&
         !is_other_dimension(quantity, argument.unit) && quantity.unit->is_exact() &&
         argument.unit->is_exact();
}

bool is_forbidden(const Quantity& quantity, const Argument& argument) {
  const auto is_outside = [&](double amount) {
    return amount < argument.least.value_or(amount) || amount > argument.most.value_or(amount);
  };
  return std::ranges::all_of(quantity.readings, [&](double reading) {
    if (needs_converting(quantity, argument))
      return is_outside(convert(reading, *quantity.unit, *argument.unit));
    const bool is_share = quantity.unit == unit_named("%") && reading >= 0 && reading <= 100 &&
                          likely_unit(argument) != quantity.unit;
    return !is_share && !argument.allows(reading);
  });
}

// Whether the argument holds the quantity. A unit that we do not know gets the benefit of the
// doubt, if a usual factor leads from the one to the other.
bool holds(const Argument& argument, const Text& text, const Quantity& quantity) {
  const double value = number_in(*argument.value);
  if (needs_converting(quantity, argument) && is_forbidden(quantity, argument)) return false;
  if (gives_value(quantity, argument, value)) return true;
  if (quantity.unit != nullptr) return false;

  const Word* noun = noun_after(text, quantity);
  if (noun == nullptr) {
    const Quantity degrees{quantity.readings, unit_named("degrees")};
    const bool is_temperature =
        has_stem(argument.key, "temperature") ||
        (argument.unit != nullptr && argument.unit->dimension == Dimension::temperature);
    return is_temperature && gives_value(degrees, argument, value);
  }
  if (has_stem(argument.key, noun->text) || has_stem(argument.description, noun->text))
    return false;
  constexpr double kFactors[] = {7, 12, 24, 60, 100, 1000, 3600, 28.35, 29.57};
  return std::ranges::any_of(quantity.readings, [&](double reading) {
    return std::ranges::any_of(kFactors, [&](double factor) {
      return std::abs(reading * factor - value) <= 0.02 * value || value * factor == reading;
    });
  });
}

// Whether the value is what remains of the quantity without its sign or its last digits.
bool is_cut_from(const Argument& argument, const Quantity& quantity) {
  if (!argument.is_number()) return false;
  const std::string whole = fmt::format("{}", std::abs(quantity.readings[0]));
  return whole.starts_with(fmt::format("{}", std::abs(number_in(*argument.value))));
}

// Schemas made from Python's type hints seldom have bounds, but a lamp is never more than fully
// bright. A picture can be made brighter than it was.
bool is_share_of_whole(const Argument& argument, const Call& call) {
  const Words tool = words_of_name(call.tool->name);
  const auto has_any = [](const Words& words, std::string_view list) {
    return std::ranges::any_of(words, [&](const Word& word) { return is_one_of(word.text, list); });
  };
  return has_any(argument.key, "brightness humidity opacity battery probability") &&
         !has_any(tool, "image photo picture video filter");
}

std::optional<Objection> over_the_whole(const Text& request, const Argument& argument,
                                        const Call& call) {
  if (!argument.is_number() || argument.most || !is_share_of_whole(argument, call))
    return std::nullopt;
  const double value = number_in(*argument.value);
  const auto is_its_source = [&](const Quantity& quantity) {
    return quantity.unit == unit_named("%") && quantity.readings[0] == value;
  };
  if (value <= 100 || std::ranges::none_of(request.quantities, is_its_source)) return std::nullopt;
  return Objection{Reason::out_of_range, argument.path,
                   fmt::format("the request gives {:.10g}% for {}, which cannot pass 100%", value,
                               argument.path)};
}

std::string limits_of(const Argument& argument, double amount) {
  if (argument.least && argument.most && (amount < *argument.least || amount > *argument.most))
    return fmt::format("takes {} to {}", *argument.least, *argument.most);
  if (argument.most && amount > *argument.most)
    return fmt::format("takes at most {}", *argument.most);
  if (argument.least && amount < *argument.least)
    return fmt::format("takes at least {}", *argument.least);
  return "does not take that number";
}

}  // namespace

NumberCheck::NumberCheck(const Text& request, const Sources& sources, const Clauses& clauses,
                         std::span<const Call> calls, std::string_view reasoning)
    : request_(request),
      sources_(sources),
      clauses_(clauses),
      calls_(calls),
      reasoning_(reasoning) {
  std::vector<bool> is_used_word(request.words.size());
  for (const Quantity& quantity : request.quantities)
    if (is_used(quantity, calls))
      for (std::size_t i = quantity.first; i < quantity.end; ++i) is_used_word[i] = true;
  for (const Quantity& quantity : request.quantities)
    if (quantity.is_amount && !is_used_word[quantity.first] && !is_used_word[quantity.end - 1])
      unused_.push_back(&quantity);
}

bool NumberCheck::is_used(const Quantity& quantity, std::span<const Call> calls) const {
  const auto is_same = [&](const Quantity& other) {
    return other.readings[0] == quantity.readings[0];
  };
  const auto uses = [&](const Argument& argument) {
    if (argument.is_number()) return holds(argument, request_, quantity);
    return argument.is_string() &&
           std::ranges::any_of(Text(argument.value->as_string()).quantities, is_same);
  };
  return std::ranges::any_of(
      calls, [&](const Call& call) { return std::ranges::any_of(call.arguments, uses); });
}

// "150% and a timer for 15 minutes" does not explain a brightness of 15.
bool NumberCheck::is_explained(const Argument& argument) const {
  return argument.is_number() && std::ranges::any_of(sources_.texts(), [&](const Text& text) {
           return std::ranges::any_of(text.quantities, [&](const Quantity& quantity) {
             return !is_other_dimension(quantity, likely_unit(argument)) &&
                    holds(argument, text, quantity);
           });
         });
}

// As in "'40 degrees' -> temperature 40".
bool NumberCheck::reasoning_assigns(const Quantity& quantity, const Argument& argument) const {
  const std::size_t length = argument.key.size();
  return length > 0 && std::ranges::any_of(reasoning_.quantities, [&](const Quantity& named) {
           return named.first >= length && named.readings[0] == quantity.readings[0] &&
                  std::ranges::equal(
                      std::span(reasoning_.words).subspan(named.first - length, length),
                      argument.key, {}, &Word::text, &Word::text);
         });
}

bool NumberCheck::is_meant_for(const Quantity& quantity, const Argument& argument,
                               const Call& call) const {
  if (reasoning_assigns(quantity, argument)) return true;
  if (is_other_dimension(quantity, argument.unit)) return false;
  const Word* noun = noun_after(request_, quantity);
  const std::span<const Word> before = std::span(request_.words).first(quantity.first);
  const auto is_near = [&](const Word& word) {
    return word.text.size() > 2 &&
           (has_stem(before.last(std::min<std::size_t>(before.size(), 3)), word.text) ||
            (noun != nullptr && share_stem(noun->text, word.text)));
  };
  const bool follows_target = !before.empty() && is_one_of(before.back().text, kTargetWords);
  if (quantity.unit != nullptr && !is_other_dimension(quantity, likely_unit(argument)) &&
      likely_unit(argument) != nullptr)
    return true;
  if (is_other_dimension(quantity, likely_unit(argument)) && !is_cut_from(argument, quantity))
    return false;
  if (std::ranges::any_of(argument.key, is_near)) return true;

  // With nothing to say where it belongs, it can still belong to a tool's only number.
  if (std::ranges::count(call.arguments, true, &Argument::takes_numbers) != 1) return false;
  if (!argument.is_number()) return follows_target && noun == nullptr;
  return quantity.unit != nullptr ||
         (!before.empty() && is_one_of(before.back().text, kPrepositions));
}

std::optional<Objection> NumberCheck::compare(const Quantity& quantity, const Argument& argument,
                                              const Call& call) const {
  const bool is_cut = is_cut_from(argument, quantity);
  const bool is_meant = is_meant_for(quantity, argument, call);
  double amount = quantity.readings[0];
  if (is_forbidden(quantity, argument) &&
      (is_meant || (is_cut && !is_other_dimension(quantity, argument.unit)))) {
    if (needs_converting(quantity, argument))
      amount = convert(amount, *quantity.unit, *argument.unit);
    return Objection{Reason::out_of_range, argument.path,
                     fmt::format("the request gives {:.10g} for {}, which {}", amount,
                                 argument.path, limits_of(argument, amount))};
  }
  if (!argument.is_number() || needs_converting(quantity, argument)) return std::nullopt;
  if (!(is_cut && is_meant) && !reasoning_assigns(quantity, argument)) return std::nullopt;
  return Objection{Reason::number_changed, argument.path,
                   fmt::format("the request gives {:.10g} for {}, and the call has {:.40}", amount,
                               argument.path, argument.value->number_spelling())};
}

std::optional<Objection> NumberCheck::objection_to(std::size_t call) const {
  for (const Argument& argument : calls_[call].arguments) {
    if (!argument.is_number() && (!argument.takes_numbers || argument.is_string())) continue;
    if (auto objection = over_the_whole(request_, argument, calls_[call])) return objection;
    if (unused_.empty() || is_explained(argument)) continue;
    for (const Quantity* quantity : unused_) {
      const bool is_ours =
          clauses_.speak_of(call, quantity->first) || is_cut_from(argument, *quantity);
      if (!is_ours) continue;
      if (auto objection = compare(*quantity, argument, calls_[call])) return objection;
    }
  }
  return std::nullopt;
}

}  // namespace needle::guard
