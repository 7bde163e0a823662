// A number is one that the request gives. A model that is asked for 150 where 100 is the most
// writes 15, or 100, or leaves the argument out. The sign of it is an amount that no call uses.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "rules/rules.h"

namespace needle::guard {
namespace {

// The word after a quantity that may say what it counts, if we know no such unit.
const Word* noun_after(const Words& words, const Quantity& quantity) {
  const Word& word = words[quantity.end];
  const bool is_noun = quantity.unit == nullptr && word.pause == Pause::none &&
                       word.has_content() && !word.is_numeral() && !word.is(Sense::coordinator) &&
                       !word.is(Sense::lead_in);
  return is_noun ? &word : nullptr;
}

// An argument that has no unit and ends at 100 is most likely a percentage.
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

bool is_forbidden(const Quantity& quantity, const Argument& argument) {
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
  if (needs_converting(quantity, argument) && is_forbidden(quantity, argument)) return false;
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

// Arguments such as start_hours and start_minutes hold one duration between them.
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

// Whether the value is what remains of the quantity without its sign or its last digits.
bool is_cut_from(const Argument& argument, const Quantity& quantity) {
  if (!argument.is_number()) return false;
  const std::string whole = fmt::format("{}", std::abs(quantity.readings[0]));
  return whole.starts_with(fmt::format("{}", std::abs(number_in(*argument.value))));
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

class NumberCheck {
 public:
  NumberCheck(Trial& trial, const Argument& argument)
      : trial_(trial),
        words_(trial.words),
        argument_(argument),
        family_(family_of(trial.call, argument)) {}

  Finding run() {
    if (Finding objection = over_the_whole()) return objection;
    if (trial_.change_of(argument_) != nullptr || is_part_held()) return std::nullopt;
    const auto is_here = [&](Span span) { return trial_.is_own(span.first); };
    if (std::ranges::any_of(argument_.given_at, is_here)) return check_level();
    const bool is_from_result =
        !trial_.context.evidence.results.empty() && trial_.context.facts.mention(argument_);
    if (is_from_result || (argument_.is_number() && is_named_bound())) return std::nullopt;

    std::vector<const Quantity*> meant;
    for (const Quantity& quantity : trial_.request.quantities) {
      const bool is_cut = is_cut_from(argument_, quantity);
      if (!quantity.is_amount || is_used(quantity) || (!trial_.is_own(quantity.first) && !is_cut))
        continue;
      if (!is_cut && (is_change(words_, quantity) && !takes_changes())) continue;
      const bool is_meant = is_meant_for(quantity);
      if (is_forbidden(quantity, argument_) && !is_for_the_family(quantity) &&
          (is_meant || (is_cut && !is_other_dimension(quantity, argument_.unit))) &&
          argument_.given_at.empty())
        return out_of_range(quantity);
      if (is_meant && trial_.is_own(quantity.first)) meant.push_back(&quantity);
    }
    if (!meant.empty()) return use(meant);
    return argument_.is_number() && argument_.given_at.empty() ? check_guess() : std::nullopt;
  }

 private:
  double value() const { return number_in(*argument_.value); }

  // A number in a message or a label is accounted for, unless it has this argument's very unit.
  bool is_used(const Quantity& quantity) const {
    if (!trial_.request.carries(quantity.first)) return trial_.is_taken(quantity);
    return !argument_.is_number() || argument_.unit == nullptr || argument_.unit != quantity.unit;
  }

  // The minutes that are 0 or left out, beside hours that hold the whole duration.
  bool is_part_held() const {
    return (!argument_.is_number() || value() == 0) &&
           std::ranges::any_of(family_, [](const Argument* each) { return each->is_number(); }) &&
           seconds_in(family_) > 0;
  }

  bool is_for_the_family(const Quantity& quantity) const {
    return family_.size() > 1 && quantity.is_duration();
  }

  // Schemas made from Python's type hints seldom have bounds, but a lamp is never more than fully
  // bright. A picture can be made brighter than it was.
  Finding over_the_whole() const {
    if (!argument_.is_number() || argument_.most || value() <= 100 ||
        !argument_.key.has(Sense::share_key) || trial_.call.name.has(Sense::picture))
      return std::nullopt;
    const auto is_its_source = [&](const Quantity& quantity) {
      return quantity.unit == unit_of(kPercent) && quantity.readings[0] == value();
    };
    if (std::ranges::none_of(trial_.request.quantities, is_its_source)) return std::nullopt;
    return Objection{Reason::out_of_range, argument_.path,
                     fmt::format("the request gives {:.10g}% for {}, which cannot pass 100%",
                                 value(), argument_.path)};
  }

  bool takes_changes() const {
    return trial_.call.name.has(Sense::change_key) || argument_.key.has(Sense::change_key) ||
           argument_.description.has(Sense::change_key) ||
           trial_.call.description[0].is(Sense::change_key) ||
           std::ranges::any_of(trial_.call.arguments, [](const Argument& each) {
             return !each.is_absent() && each.is_listed &&
                    (each.key.has(Sense::change_key) ||
                     Words::of_name(each.value->dump()).has(Sense::change_key));
           });
  }

  // "By 20%" gives no level of 20.
  Finding check_level() const {
    if (!trial_.reads_words() || !trial_.call.acts() || takes_changes()) return std::nullopt;
    const auto& quantities = trial_.request.quantities;
    for (const Span& span : argument_.given_at) {
      const auto quantity = std::ranges::lower_bound(quantities, span.first, {}, &Span::first);
      if (quantity == quantities.end() || quantity->first != span.first ||
          !is_change(words_, *quantity))
        return std::nullopt;
    }
    return Objection{Reason::left_over, argument_.path,
                     fmt::format("the request gives a change of {:.40}, and {} is a level",
                                 words_.text(argument_.given_at[0]), argument_.path)};
  }

  // "Full volume", "mute".
  bool is_named_bound() const {
    const Span all{0, words_.size()};
    return (value() == argument_.most.value_or(100) && words_.has(Sense::highest, all)) ||
           ((value() == argument_.least.value_or(0) || value() == 1) &&
            words_.has(Sense::lowest, all));
  }

  // As in "'40 degrees' -> temperature 40".
  bool reasoning_assigns(const Quantity& quantity) const {
    const Text& reasoning = trial_.context.reasoning;
    const std::size_t length = argument_.key.size();
    const auto [first, end] = trial_.context.reasoned.equal_range(quantity.readings[0]);
    return length > 0 && std::any_of(first, end, [&](const auto& entry) {
             return reasoning.words.text({entry.second - length, entry.second}) ==
                        argument_.key.text({0, length}) &&
                    entry.second >= length;
           });
  }

  bool is_meant_for(const Quantity& quantity) const {
    if (reasoning_assigns(quantity)) return true;
    if (is_other_dimension(quantity, argument_.unit)) return false;
    const Unit* unit = likely_unit(argument_);
    if (quantity.unit != nullptr && unit != nullptr && !is_other_dimension(quantity, unit))
      return !argument_.is_absent() || !words_[quantity.first - 1].is(Sense::delay);
    if (is_other_dimension(quantity, unit) && !is_cut_from(argument_, quantity)) return false;
    const Word* noun = noun_after(words_, quantity);
    const auto is_beside = [&](const Word& word) {
      for (std::size_t back = 1; back <= 3; ++back)
        if (word.has_content() && words_[quantity.first - back].stem == word.stem) return true;
      return noun != nullptr && noun->stem == word.stem;
    };
    if (std::ranges::any_of(argument_.key, is_beside)) return true;

    // With nothing to say where it belongs, it can still belong to a tool's only number.
    if (std::ranges::count(trial_.call.arguments, true, &Argument::takes_numbers) != 1)
      return false;
    const Word& before = words_[quantity.first - 1];
    const bool counts_the_item = trial_.reads_words() && trial_.request.carries(quantity.end) &&
                                 argument_.key.has(Sense::count_key);
    if (!argument_.is_number())
      return counts_the_item ||
             (before.is(Sense::target) && noun == nullptr && quantity.unit == nullptr);
    const bool is_clamped = (value() == argument_.most && quantity.readings[0] > value()) ||
                            (value() == argument_.least && quantity.readings[0] < value());
    return quantity.unit != nullptr || is_clamped || before.is(Sense::preposition) ||
           counts_the_item ||
           (trial_.reads_words() && noun == nullptr && !before.is(Sense::classifier));
  }

  Objection out_of_range(const Quantity& quantity) const {
    const double amount = in_unit_of(argument_, quantity, quantity.readings[0]);
    return {Reason::out_of_range, argument_.path,
            fmt::format("the request gives {:.10g} for {}, which {}", amount, argument_.path,
                        limits_of(argument_, amount))};
  }

  // The request gives other numbers for the argument than the call has.
  Finding use(const std::vector<const Quantity*>& meant) {
    const Quantity& quantity = *meant[0];
    if (trial_.reads_words() && meant.size() == 1 && argument_.holder->is_object() &&
        is_only_taker(quantity))
      if (is_for_the_family(quantity) ? spread(quantity) : settle(quantity)) return std::nullopt;
    if (!argument_.is_number() || !argument_.given_at.empty()) return std::nullopt;
    // Without words, only digits can show that the call has another number.
    const bool is_plain = reasoning_assigns(quantity) || is_cut_from(argument_, quantity) ||
                          (!trial_.call.tool->extracts && !trial_.call.reads() &&
                           words_[quantity.first].is_numeral() && quantity.unit != nullptr &&
                           quantity.unit == likely_unit(argument_) && family_.size() < 2);
    if (!is_plain) return check_guess();
    return Objection{Reason::number_changed, argument_.path,
                     fmt::format("the request gives {:.10g} for {}, and the call has {:.40}",
                                 in_unit_of(argument_, quantity, quantity.readings[0]),
                                 argument_.path, argument_.value->number_spelling())};
  }

  // No other argument that lacks a value could be the one that it is for.
  bool is_only_taker(const Quantity& quantity) const {
    // A tool that calculates may be given what the model worked out from several amounts.
    if (!trial_.call.acts() && (argument_.is_absent() || trial_.request.quantities.size() > 2))
      return false;
    return std::ranges::none_of(trial_.call.arguments, [&](const Argument& other) {
      return &other != &argument_ && other.takes_numbers && other.given_at.empty() &&
             (!other.is_absent() || argument_.is_absent()) &&
             std::ranges::count(family_, &other) == 0 &&
             NumberCheck(trial_, other).is_meant_for(quantity);
    });
  }

  bool settle(const Quantity& quantity) {
    const Unit* unit = likely_unit(argument_);
    const bool is_spoken = !quantity.parts.empty() && !words_[quantity.first].is_numeral();
    // It must be clear what a unit comes to: "5 minutes" for a bare `duration` is not.
    const bool has_clear_unit =
        quantity.unit == nullptr ||
        (unit != nullptr && !is_other_dimension(quantity, unit) &&
         (unit->is_exact() || !quantity.unit->is_exact() || !is_forbidden(quantity, argument_)));
    // "50 mH" has a unit that we do not know, and "less than 5" gives no 5.
    const Word* noun = noun_after(words_, quantity);
    if ((noun != nullptr && !noun->is_spaced) || (noun != nullptr && !trial_.call.acts()) ||
        words_[quantity.first - 1].is(Sense::bound))
      return false;
    if (!has_clear_unit ||
        (is_spoken && quantity.unit == nullptr && argument_.allows(quantity.readings.back())))
      return false;
    double amount = in_unit_of(argument_, quantity, quantity.readings[0]);
    if (quantity.unit == nullptr && amount < 1 && unit == unit_of(kPercent) &&
        words_.has(Sense::fraction, quantity))
      amount *= 100;
    amount = std::round(amount * 1e6) / 1e6;
    // Only a conversion between scales may be rounded.
    if (needs_converting(quantity, argument_) && !quantity.is_duration() &&
        !argument_.allows(amount))
      amount = std::round(amount);
    return trial_.correct(argument_, json_of(amount), quantity);
  }

  // 90 minutes are 1 hour and 30, if the tool takes both.
  bool spread(const Quantity& quantity) {
    double rest = quantity.seconds();
    std::vector<std::pair<const Argument*, double>> shares;
    for (const Argument* each : family_) {
      const bool is_too_large =
          quantity.parts.empty() && each->unit->size > quantity.unit->size &&
          std::ranges::none_of(family_, [](const Argument* one) { return one->most.has_value(); });
      const double share = is_too_large ? 0 : std::floor(rest / each->unit->size + 1e-9);
      rest -= share * each->unit->size;
      if (share != (each->is_number() ? number_in(*each->value) : 0))
        shares.emplace_back(each, share);
    }
    const auto is_allowed = [](const auto& share) { return share.first->allows(share.second); };
    if (std::abs(rest) > 1e-6 || !std::ranges::all_of(shares, is_allowed)) return false;
    for (const auto& [each, share] : shares) trial_.correct(*each, json_of(share), quantity);
    return true;
  }

  static Json json_of(double amount) {
    constexpr double kExact = 0x1p53;
    return amount == std::floor(amount) && std::abs(amount) < kExact
               ? Json(static_cast<std::int64_t>(amount))
               : Json(amount);
  }

  // Nothing in the request gives the number.
  Finding check_guess() {
    const Call& call = trial_.call;
    if (!trial_.reads_words() || argument_.is_default() || trial_.was_told(argument_) ||
        argument_.options.size() == 1 || is_explained_by_schema())
      return std::nullopt;
    // A later call may be worked out from a result, as "warmer by 2" is from the temperature.
    const bool has_amounts = !trial_.request.quantities.empty() || !trial_.request.dates.empty();
    if (has_amounts && (!call.acts() || !trial_.context.evidence.results.empty()))
      return std::nullopt;
    if (argument_.is_required) return trial_.missing(argument_);
    if (!call.acts()) return std::nullopt;
    if (argument_.fallback == nullptr || !argument_.holder->is_object())
      return trial_.missing(argument_);
    trial_.drop(argument_);
    return std::nullopt;
  }

  // "A lemon" is one, and a description may say "2 is the default" or "2 for medium".
  bool is_explained_by_schema() const {
    if (value() == 1 && argument_.key.has(Sense::count_key)) return true;
    const Words& said = argument_.description;
    for (std::size_t at = 0; at < said.size(); ++at) {
      if (said[at].text != argument_.value->number_spelling()) continue;
      for (std::size_t near = at - std::min<std::size_t>(at, 3); near <= at + 3; ++near)
        if (said[near].is(Sense::default_word) ||
            (said[near].has_content() && !said[near].is_numeral() && !said[near].is(Sense::unit) &&
             words_.has_stem(said[near].stem) && !argument_.key.has_stem(said[near].stem) &&
             !trial_.call.name.has_stem(said[near].stem) &&
             !trial_.call.description.has_stem(said[near].stem)))
          return true;
    }
    return false;
  }

  Trial& trial_;
  const Words& words_;
  const Argument& argument_;
  std::vector<const Argument*> family_;  // the largest unit first
};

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

Finding check_number(Trial& trial, const Argument& argument) {
  const bool is_for_number =
      argument.is_number() || (argument.takes_numbers && argument.is_absent());
  if (!is_for_number || trial.scope.clause == nullptr) return std::nullopt;
  return NumberCheck(trial, argument).run();
}

}  // namespace needle::guard
