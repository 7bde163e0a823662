// A number is one that the request gives. A model that is asked for 150 where 100 is the most
// writes 15, or 100, or leaves the argument out. The sign of it is an amount that no call uses.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "rules/amounts.h"
#include "rules/rules.h"

namespace needle::guard {
namespace {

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
      if (is_out_of_range(quantity, argument_) && !is_for_the_family(quantity) &&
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
         (unit->is_exact() || !quantity.unit->is_exact() || !is_out_of_range(quantity, argument_)));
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

}  // namespace

Finding check_number(Trial& trial, const Argument& argument) {
  const bool is_for_number =
      argument.is_number() || (argument.takes_numbers && argument.is_absent());
  if (!is_for_number || trial.scope.clause == nullptr) return std::nullopt;
  return NumberCheck(trial, argument).run();
}

}  // namespace needle::guard
