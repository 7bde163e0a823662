// The call is the action that was ordered: not its opposite, and not about something else.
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

Finding check_opposite(const Trial& trial) {
  if (trial.scope.mood != Mood::asks) return std::nullopt;
  const Clause& clause = deciding_clause(trial);
  std::optional<std::size_t> against = reversed_verb(trial, clause);
  for (const Pole side : poles_of(trial.call))
    if (!against) against = opposing_word(trial.request, clause, side);
  if (!against) return std::nullopt;
  return Objection{Reason::opposite, "",
                   fmt::format("the request says \"{:.60}\", and this does the opposite",
                               trial.words[*against].text)};
}

// All the words of a tool's declaration, and of the call's strings.
class Vocabulary {
 public:
  explicit Vocabulary(const Call& call) {
    add(call.name);
    add(call.description);
    for (const Argument& argument : call.arguments) {
      add(argument.key);
      add(argument.description);
      if (argument.is_free_text()) add(Words(argument.value->as_string()));
      for (const Json* option : argument.options)
        if (option->is_string()) add(Words::of_name(option->as_string()));
    }
  }

  bool has(const Word& word) const { return stems_.contains(word.stem); }
  bool has_topic_of(const Word& word) const {
    return std::ranges::any_of(word.tags, [this](const Tag& tag) {
      return tag.sense == Sense::topic && topics_.contains(tag.value);
    });
  }

 private:
  void add(const Words& words) {
    for (const Word& word : words) {
      stems_.insert(word.stem);
      for (const Tag& tag : word.tags)
        if (tag.sense == Sense::topic) topics_.insert(tag.value);
    }
  }

  std::set<std::string> stems_;
  std::set<int> topics_;
};

// The call's clause is about another thing than its tool is: the oven, for a tool for lights.
bool is_about_another_thing(const Trial& trial) {
  for (std::size_t at = 0; at < trial.words.size(); ++at)
    if (trial.words[at].is(Sense::topic) && trial.is_own(at) && !trial.request.carries(at - 1) &&
        !trial.words[at].is(Sense::inquiry))
      return true;
  return false;
}

// The request has words, and neither the tool nor the call has any of them.
bool shares_nothing(const Trial& trial, const Vocabulary& vocabulary) {
  bool has_other_word = false;
  int little_words = 0;  // without one or two, it may not be English after all
  for (const Word& word : trial.words) {
    if (word.is(Sense::plain)) little_words += word.is(Sense::international) ? 1 : 2;
    if (!word.has_content() || word.is(Sense::generic) || word.is(Sense::lead_in)) continue;
    // Many tools start or add something.
    const bool is_verb = word.is(Sense::polar) || word.is(Sense::command);
    if (is_verb ? trial.call.name.has_stem(word.stem) : vocabulary.has(word)) return false;
    has_other_word = has_other_word || !is_verb;
  }
  const auto is_given = [](const Argument& argument) { return !argument.given_at.empty(); };
  return has_other_word && little_words >= 2 &&
         std::ranges::none_of(trial.call.arguments, is_given);
}

Finding check_relevance(const Trial& trial) {
  const Call& call = trial.call;
  const Context& context = trial.context;
  if (call.description.empty() || !context.evidence.results.empty() || trial.is_triggered())
    return std::nullopt;
  const Vocabulary vocabulary(call);
  const auto is_on_topic = [&](const Word& word) {
    const bool is_noun = word.has_content() && !word.is(Sense::acts) && !word.is(Sense::command) &&
                         !word.is(Sense::generic);
    return vocabulary.has_topic_of(word) || (is_noun && call.name.has_stem(word.stem));
  };
  if (std::ranges::any_of(trial.words, is_on_topic)) return std::nullopt;
  const bool is_elsewhere = call.is_about(Sense::topic) && is_about_another_thing(trial);
  // There are many ways to put a question, so a tool that reads needs more against it.
  const bool is_unshared =
      context.earlier.empty() && shares_nothing(trial, vocabulary) &&
      (call.acts() || is_elsewhere || std::ranges::any_of(call.arguments, &Argument::is_free_text));
  if (!is_unshared && !(is_elsewhere && call.acts())) return std::nullopt;
  return Objection{Reason::unrelated, "", "the request is about something else"};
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
  const std::vector<Pole> named = poles;
  std::erase_if(poles,
                [&](Pole pole) { return std::ranges::count(named, opposite_of(pole)) != 0; });
  // set_alarm makes one. set_volume to 0 does turn something off, and so may an option.
  const auto may_turn_off = [](const Argument& argument) {
    return argument.is_listed || (argument.value != nullptr && argument.value->is_bool()) ||
           (argument.is_number() && number_in(*argument.value) == argument.least.value_or(0));
  };
  if (named.empty() && call.name.has(Sense::weakly_polar) &&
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
  return check_relevance(trial);
}

}  // namespace needle::guard
