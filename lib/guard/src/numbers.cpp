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

// 2 for "2 hours", in an argument that is called minutes.
bool is_left_unconverted(const Argument& argument, const Quantity& quantity) {
  return argument.is_number() && argument.is_named_for_unit &&
         needs_converting(quantity, argument) && quantity.readings[0] != 0 &&
         quantity.readings[0] == number_in(*argument.value);
}

// "Up by 2" and "3 degrees warmer" give a change, and "8 out of 10" a share, so the value differs.
bool is_relative(const Text& text, const Quantity& quantity) {
  const auto word_is = [&](std::size_t i, std::string_view list) {
    return i < text.words.size() && is_one_of(text.words[i].text, list);
  };
  return word_is(quantity.first - 1, "by another extra um") ||
         word_is(quantity.end,
                 "more less out up down higher lower warmer cooler colder hotter louder quieter "
                 "brighter dimmer darker faster slower longer shorter earlier later");
}

// Whether the value is the bound that the quantity lies beyond, and no word asks for that bound.
bool is_clamped(const Text& text, const Argument& argument, const Quantity& quantity) {
  const double value = number_in(*argument.value);
  const double amount = quantity.readings[0];
  return ((value == argument.most && amount > value) ||
          (value == argument.least && amount < value)) &&
         std::ranges::none_of(text.words, [](const Word& word) {
           return is_one_of(word.text,
                            "max maximum full fully all most highest loudest brightest min minimum "
                            "lowest mute off");
         });
}

// Whether the argument holds the quantity. A unit that we do not know gets the benefit of the
// doubt, if a usual factor leads from the one to the other.
bool holds(const Argument& argument, const Text& text, const Quantity& quantity) {
  const double value = number_in(*argument.value);
  if (needs_converting(quantity, argument) && is_forbidden(quantity, argument)) return false;
  if (is_left_unconverted(argument, quantity)) return false;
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
  if (argument.unit == nullptr || has_stem(argument.key, noun->text) ||
      has_stem(argument.description, noun->text))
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
  std::vector<const Argument*> numbers;
  for (const Call& call : calls)
    for (const Argument& argument : call.arguments) {
      if (argument.is_number()) numbers.push_back(&argument);
      if (!argument.is_string()) continue;
      for (const Quantity& inside : Text(argument.value->as_string()).quantities)
        in_strings_.insert(inside.readings[0]);
    }
  for (const Quantity& quantity : request.quantities)
    if (std::ranges::any_of(numbers,
                            [&](const Argument* each) { return holds(*each, request, quantity); }))
      for (std::size_t i = quantity.first; i < quantity.end; ++i) is_used_word[i] = true;
  for (const Quantity& quantity : request.quantities)
    if (quantity.is_amount && !is_used_word[quantity.first] && !is_used_word[quantity.end - 1])
      unused_.push_back(&quantity);
  for (const Quantity& named : reasoning_.quantities)
    reasoned_[named.readings[0]].push_back(named.first);
}

// "150% and a timer for 15 minutes" does not explain a brightness of 15.
bool NumberCheck::is_explained(const Argument& argument) const {
  if (!argument.is_number()) return false;
  return sources_.is_part_of_time(argument) ||
         std::ranges::any_of(sources_.texts(), [&](const Text& text) {
           return std::ranges::any_of(text.quantities, [&](const Quantity& quantity) {
             return !is_other_dimension(quantity, likely_unit(argument)) &&
                    holds(argument, text, quantity);
           });
         });
}

// As in "'40 degrees' -> temperature 40".
bool NumberCheck::reasoning_assigns(const Quantity& quantity, const Argument& argument) const {
  const std::size_t length = argument.key.size();
  const auto places = reasoned_.find(quantity.readings[0]);
  return length > 0 && places != reasoned_.end() &&
         std::ranges::any_of(places->second, [&](std::size_t place) {
           return place >= length &&
                  std::ranges::equal(std::span(reasoning_.words).subspan(place - length, length),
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
  return quantity.unit != nullptr || is_clamped(request_, argument, quantity) ||
         (!before.empty() && is_one_of(before.back().text, kPrepositions));
}

std::optional<Objection> NumberCheck::compare(const Quantity& quantity, const Argument& argument,
                                              const Call& call) const {
  const bool is_cut = is_cut_from(argument, quantity);
  if (!is_cut && is_relative(request_, quantity)) return std::nullopt;
  // A number in a message or a label is accounted for, unless it has this argument's very unit.
  if (in_strings_.contains(quantity.readings[0]) &&
      (!argument.is_number() || argument.unit == nullptr || argument.unit != quantity.unit))
    return std::nullopt;
  const bool is_meant = is_meant_for(quantity, argument, call);
  const bool is_unconverted = is_left_unconverted(argument, quantity);
  double amount = quantity.readings[0];
  if (needs_converting(quantity, argument))
    amount = convert(amount, *quantity.unit, *argument.unit);
  if ((is_meant || (is_cut && !is_other_dimension(quantity, argument.unit))) &&
      is_forbidden(quantity, argument)) {
    return Objection{Reason::out_of_range, argument.path,
                     fmt::format("the request gives {:.10g} for {}, which {}", amount,
                                 argument.path, limits_of(argument, amount))};
  }
  if (!argument.is_number() || (needs_converting(quantity, argument) && !is_unconverted))
    return std::nullopt;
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
