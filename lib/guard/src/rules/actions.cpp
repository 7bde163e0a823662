// The call is the action that was ordered, and not its opposite.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "rules/rules.h"

namespace needle::guard {
namespace {

std::optional<Pole> pole_of(const Word& word) {
  return word.is(Sense::polar) ? word.value(Sense::polar) : word.value(Sense::particle);
}

// "off", "turn_off".
std::optional<Pole> pole_of(const Json& option) {
  if (!option.is_string()) return std::nullopt;
  const Words words = Words::of_name(option.as_string());
  const bool is_bare = words.size() == 1 || (words.size() == 2 && words[0].is(Sense::switching));
  return is_bare ? pole_of(words.back()) : std::nullopt;
}

std::optional<Pole> pole_of(const Argument& argument) {
  if (argument.is_string()) {
    const bool may_switch = argument.is_listed ? is_switch(argument)
                                               : argument.key.has(Sense::inferred_key) ||
                                                     argument.key.has(Sense::state_key);
    return may_switch ? pole_of(*argument.value) : std::nullopt;
  }
  if (argument.value == nullptr || !argument.value->is_bool() || argument.key.size() > 2)
    return std::nullopt;
  // `on`, `is_locked` and `power`, and not `include_tax`.
  const Word& key = argument.key.back();
  const std::optional<Pole> named = key.is(Sense::state_key) ? pole(kPower) : pole_of(key);
  if (!named || (axis_of(*named) > kLock && axis_of(*named) != kMuting)) return std::nullopt;
  return argument.value->as_bool() ? *named : opposite_of(*named);
}

// The description offers both: "Lock or unlock a door".
bool does_both(const Call& call, Pole pole) {
  const Words& words = call.description;
  for (std::size_t i = 0; i < words.size(); ++i)
    for (const std::size_t other : {i + 1, i + 2})
      if (pole_of(words[i]) && axis_of(*pole_of(words[i])) == axis_of(pole) &&
          pole_of(words[other]) == opposite_of(*pole_of(words[i])) &&
          (words[other].joint == '/' || words[other - 1].is(Sense::alternative)))
        return true;
  return false;
}

// "On" in "turn it on" and "lights on", and not in "on the first floor".
bool is_particle(const Request& request, std::size_t at) {
  const Words& words = request.words;
  const Word& after = words[at + 1];
  if (words[at - 1].is(Sense::switching) || after.pause != Pause::none) return true;
  if (words[at].value(Sense::particle) != pole(kPower)) return true;
  return !after.is(Sense::determiner) && !after.is(Sense::weekday) && !after.is(Sense::ordinal) &&
         !request.carries(at + 1) && (!after.has_content() || after.is(Sense::place));
}

// What a word on another axis says of a call on `axis`: to open a door is to unlock it, and to turn
// off an alarm is to remove it.
std::optional<Pole> translated(Pole said, Axis axis) {
  const Axis from = axis_of(said);
  const Pole same_side = pole(axis, said == pole(from));
  if ((axis == kLock && from == kOpening) || (axis == kOpening && from == kLock))
    return opposite_of(same_side);
  if (axis == kOpening && from == kLevel) return same_side;
  const bool is_akin = axis == kPower ? from == kOpening || from == kLock || from == kPlayback ||
                                            said == pole(kMembership, false)
                       : axis == kLevel
                           ? from == kMembership
                           : from == kPower && (axis == kMembership || axis == kPlayback);
  return is_akin ? std::optional(same_side) : std::nullopt;
}

// The word by which the clause asks for the other side of `side`, if it does. Words on the same
// axis decide, or else those on a related one, or else participles, or else weak ones such as
// "set".
std::optional<std::size_t> opposing_word(const Request& request, const Clause& clause, Pole side) {
  struct Tally {
    bool agrees = false;
    std::optional<std::size_t> against;
  } tiers[4];
  for (std::size_t at = clause.head; at < clause.end; ++at) {
    const std::optional<Pole> strong = pole_at(request, at);
    std::optional<Pole> said = strong;
    if (!strong && at == clause.verb) said = request.words[at].value(Sense::weakly_polar);
    if (!said) continue;
    const bool is_on_axis = axis_of(*said) == axis_of(side);
    if (!is_on_axis) said = strong ? translated(*said, axis_of(side)) : std::nullopt;
    const bool is_participle = request.words[at].text.ends_with("ed");
    Tally& tier = tiers[!strong ? 3 : is_participle ? 2 : is_on_axis ? 0 : 1];
    if (said == side) tier.agrees = true;
    if (said == opposite_of(side)) tier.against = at;
  }
  for (const Tally& tier : tiers)
    if (tier.agrees || tier.against) return tier.agrees ? std::nullopt : tier.against;
  return std::nullopt;
}

bool has_pole(const Request& request, const Clause& clause) {
  for (std::size_t at = clause.head; at < clause.end; ++at)
    if (pole_at(request, at)) return true;
  return false;
}

// "Turn off the hall and the kitchen" says it once for both, and "on, no, off" says it again.
const Clause& deciding_clause(const Trial& trial) {
  const Clause* found = trial.scope.clause;
  // "Lights off, and a timer for 5 minutes" does not turn the timer off.
  if (poles_of(trial.call) == std::vector{pole(kMembership)}) return *found;
  for (const Clause& clause : trial.request.clauses) {
    if (clause.part != found->part || clause.mood != Mood::asks || !has_pole(trial.request, clause))
      continue;
    if ((clause.repairs && &clause > found) ||
        (!found->is_whole && !has_pole(trial.request, *found)))
      found = &clause;
  }
  return *found;
}

// "Unfollow" for a tool that follows, and the other way round.
std::optional<std::size_t> reversed_verb(const Trial& trial, const Clause& clause) {
  const auto reverses = [](const Word& longer, const Word& base) {
    const std::size_t prefix = longer.text.size() - base.text.size();
    return base.text.size() >= 3 && longer.text.size() > base.text.size() &&
           longer.text.ends_with(base.text) &&
           Words(longer.text.substr(0, prefix))[0].is(Sense::reversing);
  };
  const Word& verb = trial.words[clause.verb];
  if (trial.call.name.has_stem(verb.stem) || trial.call.description.has_stem(verb.stem) ||
      std::ranges::any_of(trial.call.arguments,
                          [](const Argument& each) { return pole_of(each).has_value(); }))
    return std::nullopt;
  for (const Word& word : trial.call.name)
    if (reverses(verb, word) || reverses(word, verb)) return clause.verb;
  return std::nullopt;
}

// "Cancel the payment" and "stop playing", for a tool that takes no such side.
bool undoes_the_action(const Trial& trial, const Clause& clause) {
  const Call& call = trial.call;
  const Word& verb = trial.words[clause.verb];
  const Word& after = trial.words[clause.verb + 1];
  const std::vector<Pole> poles = poles_of(call);
  const bool is_negative =
      std::ranges::any_of(poles, [](Pole side) { return side != pole(axis_of(side)); });
  if (!verb.is(Sense::undoes) || trial.request.carries(clause.verb) || is_negative ||
      !call.acts() || call.is_about(Sense::undoes) || call.name.has(Sense::records))
    return false;
  const bool has_no_choice = std::ranges::none_of(call.arguments, [](const Argument& each) {
    return each.is_listed || (each.value != nullptr && each.value->is_bool());
  });
  return (after.text.ends_with("ing") && call.name[0].stem == after.stem) ||
         (poles.empty() && has_no_choice && !call.description.empty() &&
          verb.value(Sense::polar) == pole(kMembership, false));
}

Finding check_opposite(const Trial& trial) {
  if (trial.scope.mood != Mood::asks) return std::nullopt;
  const Clause& clause = deciding_clause(trial);
  std::optional<std::size_t> against = reversed_verb(trial, clause);
  if (undoes_the_action(trial, clause)) against = clause.verb;
  for (const Pole side : poles_of(trial.call))
    if (!against) against = opposing_word(trial.request, clause, side);
  if (!against) return std::nullopt;
  return Objection{Reason::opposite, "",
                   fmt::format("the request says \"{:.60}\", and this does the opposite",
                               trial.words[*against].text)};
}

// "From savings to checking" may not come back reversed.
Finding check_roles(const Trial& trial) {
  const Words& words = trial.words;
  const auto follows = [&](const Argument& argument, Sense preposition) {
    return !argument.given_at.empty() && std::ranges::all_of(argument.given_at, [&](Span span) {
      return words[span.first - (words[span.first - 1].is(Sense::determiner) ? 2 : 1)].is(
          preposition);
    });
  };
  const auto& arguments = trial.call.arguments;
  const auto has = [&](Sense key) {
    return std::ranges::any_of(
        arguments, [&](const Argument& each) { return !each.is_absent() && each.key.has(key); });
  };
  const bool has_source = has(Sense::source_key) || has(Sense::time_key);
  const bool has_stray_target = std::ranges::any_of(arguments, [&](const Argument& each) {
    return each.key.has(Sense::target_key) && !each.key.has(Sense::source_key) &&
           !each.given_at.empty() && !follows(each, Sense::target);
  });
  for (const Argument& argument : arguments) {
    const auto ends_earlier = [&](const Argument& end) {
      return end.key.has(Sense::target_key) && end.moment.day && argument.moment.day &&
             std::pair(end.moment.day, end.moment.minute.value_or(kMinutesInDay)) <
                 std::pair(argument.moment.day, argument.moment.minute.value_or(0)) &&
             !end.given_at.empty() && !argument.given_at.empty();
    };
    const bool is_swapped = argument.key.has(Sense::source_key) &&
                            ((has_stray_target && follows(argument, Sense::target)) ||
                             std::ranges::any_of(arguments, ends_earlier));
    // "From 3 to 5" asks for 5, of a tool that takes one number.
    const bool is_the_old_value = argument.is_number() && trial.call.acts() && !has_source &&
                                  follows(argument, Sense::source) &&
                                  words[argument.given_at[0].end].is(Sense::target) &&
                                  argument.given_at[0].end + 1 < words.size() &&
                                  !trial.context.is_taken[argument.given_at[0].end + 1];
    if (is_swapped || is_the_old_value)
      return Objection{
          Reason::opposite, argument.path,
          fmt::format("the request has \"from\" and \"to\" the other way round for {:.100}",
                      argument.path)};
  }
  return std::nullopt;
}

}  // namespace

bool is_switch(const Argument& argument) {
  std::set<Pole> poles;
  for (const Json* option : argument.options)
    if (const std::optional<Pole> pole = pole_of(*option)) poles.insert(*pole);
  return std::ranges::any_of(poles, [&](Pole pole) { return poles.contains(opposite_of(pole)); });
}

std::vector<Pole> poles_of(const Call& call) {
  std::vector<Pole> poles;
  if (call.reads()) return poles;
  for (const Argument& argument : call.arguments)
    if (const std::optional<Pole> pole = pole_of(argument)) poles.push_back(*pole);
  if (!poles.empty()) return poles;

  for (const Word& word : call.name)
    if (const std::optional<Pole> pole = pole_of(word); pole && !does_both(call, *pole))
      poles.push_back(*pole);
  // A tool may be named by a noun, such as `timer`.
  const Word& verb = call.description[0];
  const bool has_verb = call.name.has(Sense::acts) || call.name.has(Sense::weakly_polar);
  if (const std::optional<Pole> pole = pole_of(verb);
      pole && poles.empty() && !has_verb && !does_both(call, *pole))
    poles.push_back(*pole);
  const std::vector<Pole> named = poles;
  std::erase_if(poles,
                [&](Pole pole) { return std::ranges::count(named, opposite_of(pole)) != 0; });
  // set_alarm makes one. set_volume to 0 does turn something off, and so may an option.
  const auto may_turn_off = [](const Argument& argument) {
    if (argument.value == nullptr) return argument.is_listed;
    return argument.is_listed || argument.value->is_bool() ||
           (argument.is_number() && number_in(*argument.value) == argument.least.value_or(0));
  };
  if (named.empty() &&
      (call.name.has(Sense::weakly_polar) || (!has_verb && verb.is(Sense::weakly_polar))) &&
      std::ranges::none_of(call.arguments, may_turn_off))
    poles.push_back(pole(kMembership));
  return poles;
}

std::optional<Pole> pole_at(const Request& request, std::size_t at) {
  const Words& words = request.words;
  // "Too bright" and "no longer" ask for the other side, if for any.
  const bool is_turned = words[at - 1].is(Sense::excess) && !words[at - 1].is(Sense::repair);
  if (is_turned || request.carries(at) || words.covers(Sense::not_polar, at)) return std::nullopt;
  if (const std::optional<Pole> said = words[at].value(Sense::polar)) {
    // "The lock" and "an alert" are things.
    const bool is_noun = words[at - 1].is(Sense::determiner) && !words[at - 1].is(Sense::pronoun) &&
                         axis_of(*said) != kOrder && !words[at].is(Sense::comparative);
    return is_noun ? std::nullopt : said;
  }
  if (!words[at].is(Sense::particle) || words[at - 1].length(Sense::polar) > 1 ||
      !is_particle(request, at))
    return std::nullopt;
  const Pole said = *words[at].value(Sense::particle);
  const bool is_for_power = words.has(Sense::powering, {at - std::min<std::size_t>(at, 3), at}) &&
                            axis_of(said) == kLevel;
  return is_for_power ? pole(kPower, said == pole(kLevel)) : said;
}

Finding check_action(const Trial& trial) {
  if (!trial.reads_words() || trial.scope.clause == nullptr) return std::nullopt;
  if (Finding objection = check_opposite(trial)) return objection;
  if (Finding objection = check_roles(trial)) return objection;
  return check_relevance(trial);
}

}  // namespace needle::guard
