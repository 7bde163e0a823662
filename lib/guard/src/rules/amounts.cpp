#include "rules/amounts.h"

#include <algorithm>
#include <cmath>

#include "rules/rules.h"

namespace needle::guard {
namespace {

// 2 for "2 hours", in an argument that is called minutes.
bool is_left_unconverted(const Argument& argument, const Quantity& quantity) {
  return argument.is_number() && argument.is_named_for_unit &&
         needs_converting(quantity, argument) && quantity.readings[0] != 0 &&
         quantity.readings[0] == number_in(*argument.value);
}

// Whether the argument holds the quantity. A unit that we do not know gets the benefit of the
// doubt, if a usual factor leads from the one to the other.
bool holds(const Argument& argument, const Words& words, const Quantity& quantity) {
  const double value = number_in(*argument.value);
  if (is_other_dimension(quantity, likely_unit(argument)) && quantity.is_duration()) return false;
  if (needs_converting(quantity, argument) && is_out_of_range(quantity, argument)) return false;
  if (is_left_unconverted(argument, quantity)) return false;
  if (gives_value(quantity, argument, value)) return true;
  if (quantity.unit != nullptr) return false;
  if (value > 1900 && value < 2100 && std::fmod(value, 100) == quantity.readings[0] &&
      unit_of(argument.key.back()) == unit_of(kYear))
    return true;  // '19

  const Word* noun = noun_after(words, quantity);
  if (noun == nullptr) {
    Quantity scaled = quantity;
    scaled.unit = likely_unit(argument);
    if (scaled.unit != nullptr && scaled.unit->dimension == Dimension::temperature)
      scaled.unit = unit_of(kDegree);
    else if (quantity.readings[0] < 1)  // "half volume"
      scaled = {quantity, {100 * quantity.readings[0]}, unit_of(kPercent)};
    else
      return false;
    return gives_value(scaled, argument, value);
  }
  if (quantity.readings[0] < 1 && argument.most == value / quantity.readings[0]) return true;
  if (argument.unit == nullptr || argument.key.has_stem(noun->stem) ||
      argument.description.has_stem(noun->stem))
    return false;
  constexpr double kFactors[] = {7, 12, 24, 60, 100, 1000, 3600, 28.35, 29.57};
  return std::ranges::any_of(quantity.readings, [&](double reading) {
    return std::ranges::any_of(kFactors, [&](double factor) {
      return std::abs(reading * factor - value) <= 0.02 * value || value * factor == reading;
    });
  });
}

// Each part of "5 feet 10 inches" may be in an argument of its own.
bool holds_part(const Call& call, const Argument& argument, const Words& words,
                const Quantity& sum) {
  const auto is_held = [&](const Quantity& part) {
    return std::ranges::any_of(call.arguments, [&](const Argument& each) {
      return each.is_number() && holds(each, words, part);
    });
  };
  const auto is_ours = [&](const Quantity& part) { return holds(argument, words, part); };
  return std::ranges::any_of(sum.parts, is_ours) &&
         (std::ranges::all_of(sum.parts, is_held) || !call.acts());
}

}  // namespace

const Word* noun_after(const Words& words, const Quantity& quantity) {
  const Word& word = words[quantity.end];
  const bool is_noun = quantity.unit == nullptr && word.pause == Pause::none &&
                       word.has_content() && !word.is_numeral() && !word.is(Sense::coordinator) &&
                       !word.is(Sense::lead_in);
  return is_noun ? &word : nullptr;
}

const Unit* likely_unit(const Argument& argument) {
  if (argument.unit != nullptr) return argument.unit;
  if (argument.key.has(Sense::temperature_key)) return unit_of(kDegree);
  return argument.most == 100 || argument.key.has(Sense::share_key) ? unit_of(kPercent) : nullptr;
}

bool is_other_dimension(const Quantity& quantity, const Unit* unit) {
  return quantity.unit != nullptr && unit != nullptr && quantity.unit->dimension != unit->dimension;
}

bool needs_converting(const Quantity& quantity, const Argument& argument) {
  return quantity.unit != nullptr && argument.unit != nullptr && quantity.unit != argument.unit &&
         !is_other_dimension(quantity, argument.unit) && quantity.unit->is_exact() &&
         argument.unit->is_exact();
}

double in_unit_of(const Argument& argument, const Quantity& quantity, double reading) {
  return needs_converting(quantity, argument) ? convert(reading, *quantity.unit, *argument.unit)
                                              : reading;
}

bool is_out_of_range(const Quantity& quantity, const Argument& argument) {
  return std::ranges::all_of(quantity.readings, [&](double reading) {
    const double amount = in_unit_of(argument, quantity, reading);
    if (needs_converting(quantity, argument))
      return amount < argument.least.value_or(amount) || amount > argument.most.value_or(amount);
    const bool is_share = quantity.unit == unit_of(kPercent) && reading >= 0 && reading <= 100 &&
                          likely_unit(argument) != quantity.unit;
    const bool is_fraction = quantity.unit == nullptr && reading > 0 && reading < 1;
    return !is_share && !is_fraction && !argument.allows(reading);
  });
}

std::vector<const Argument*> family_of(const Call& call, const Argument& argument) {
  const auto surname = [](const Argument& each) {
    std::string rest;
    for (const Word& word : each.key)
      if (!word.is(Sense::unit)) rest += word.text;
    return rest;
  };
  const auto is_for_duration = [](const Argument& each) {
    return each.is_named_for_unit && each.unit->dimension == Dimension::time &&
           !each.key.back().is(Sense::hour_key);
  };
  std::vector<const Argument*> family;
  if (!is_for_duration(argument) || !argument.holder->is_object()) return family;
  for (const Argument& each : call.arguments)
    if (each.holder == argument.holder && is_for_duration(each) &&
        surname(each) == surname(argument))
      family.push_back(&each);
  std::ranges::sort(family, std::greater(), [](const Argument* each) { return each->unit->size; });
  return family;
}

double seconds_in(std::span<const Argument* const> family) {
  double seconds = 0;
  for (const Argument* each : family)
    if (each->is_number()) seconds += number_in(*each->value) * each->unit->size;
  return seconds;
}

bool is_change(const Words& words, const Quantity& quantity) {
  const Word& after = words[quantity.end];
  return words[quantity.first - 1].is(Sense::by) ||
         (after.is(Sense::comparative) && after.pause == Pause::none) ||
         words.has(Sense::comparative, quantity) ||
         (words[quantity.first - 1].is(Sense::comparative) &&
          words[quantity.first - 1].is(Sense::particle) &&
          !words.covers(Sense::not_polar, quantity.first - 1));
}

void locate_numbers(const Request& request, Call& call) {
  std::vector<bool> is_in_time(request.words.size());
  for (const TimeOfDay& time : request.times)
    for (std::size_t i = time.first; i < time.end; ++i)
      is_in_time[i] = time.certainty == TimeOfDay::Certainty::certain && !time.is_delay;

  for (Argument& argument : call.arguments) {
    if (!argument.is_number()) continue;
    const std::vector<const Argument*> family = family_of(call, argument);
    const bool may_be_time = !call.acts() || argument.key.has(Sense::time_key);
    for (const Quantity& quantity : request.quantities) {
      if (is_in_time[quantity.first] && !may_be_time) continue;
      const bool is_shared =
          family.size() > 1 && quantity.is_duration() && quantity.seconds() == seconds_in(family);
      if (is_shared || holds(argument, request.words, quantity) ||
          holds_part(call, argument, request.words, quantity))
        argument.given_at.push_back(quantity);
    }
    for (const TimeOfDay& time : request.times)
      if (gives_value(time, argument) || (may_be_time && time.readings.size() == 1 &&
                                          time.readings[0] == 60 * number_in(*argument.value)))
        argument.given_at.push_back(time);
  }
}

}  // namespace needle::guard
