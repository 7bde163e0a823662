// A tool that acts is called only for an order.
#include <algorithm>

#include "rules/rules.h"

namespace needle::guard {
namespace {

Objection no_order(std::string_view what) {
  return {Reason::not_an_order, "", "the request " + std::string(what) + ", and gives no order"};
}

bool has_argument_for(const Call& call, Sense key) {
  return std::ranges::any_of(call.arguments, [&](const Argument& argument) {
    return !argument.is_absent() && argument.key.has(key);
  });
}

// "The light is on", for a call that turns it on.
bool states_the_result(const Trial& trial) {
  const std::vector<Pole> poles = poles_of(trial.call);
  for (std::size_t i = trial.scope.clause->head; i < trial.scope.clause->end; ++i) {
    const std::optional<Pole> pole = pole_at(trial.request, i);
    if (pole && axis_of(*pole) <= kLock && std::ranges::count(poles, *pole) != 0) return true;
    if (trial.words[i].is(Sense::past_action) && !trial.words[i - 1].is(Sense::infinitive) &&
        trial.call.name.has_stem(trial.words[i].stem))
      return true;
  }
  return false;
}

// "I bought milk" may well ask to cross it off a list, where "I added milk" asks for nothing.
bool recounts_the_action(const Trial& trial) {
  const Word& verb = trial.words[trial.scope.clause->verb];
  return !trial.call.is_about(Sense::records) &&
         (verb.is(Sense::switching) || verb.is(Sense::generic) || verb.is(Sense::weakly_polar) ||
          trial.call.name.has_stem(verb.stem) || trial.call.description.has_stem(verb.stem) ||
          states_the_result(trial));
}

// A call for "all the lights except the hall" must say which of the others it is for.
bool takes_in_the_exception(const Trial& trial) {
  const auto& clauses = trial.request.clauses;
  const bool has_exception = std::ranges::any_of(clauses, [&](const Clause& clause) {
    return clause.mood == Mood::excepts && !trial.is_taken(clause) &&
           (clause.part == trial.scope.clause->part || trial.words[clause.head].is(Sense::keeping));
  });
  const auto is_one_of_them = [](const Argument& argument) {
    return argument.is_string() && argument.given_at.empty() && !argument.is_default() &&
           !Words::of_name(argument.value->as_string()).has(Sense::universal) &&
           !Words::of_name(argument.value->as_string()).has(Sense::particle);
  };
  return has_exception && trial.words.has(Sense::universal, *trial.scope.clause) &&
         std::ranges::none_of(trial.call.arguments, is_one_of_them);
}

// "Call Ben, no, Sam", if the call has nothing of what replaces its value.
bool misses_the_repair(const Trial& trial) {
  const auto is_ours = [&](const Clause& clause) {
    return std::ranges::any_of(trial.call.arguments, [&](const Argument& argument) {
      return std::ranges::any_of(argument.given_at,
                                 [&](Span span) { return clause.contains(span.first); });
    });
  };
  const auto has_value = [&](const Clause& clause) {
    for (std::size_t i = clause.head; i < clause.end; ++i) {
      const Word& word = trial.words[i];
      // The rules for numbers and times see to those.
      if (word.is_numeral() || word.is(Sense::number) || word.is(Sense::tens) ||
          word.is(Sense::fraction) || word.is(Sense::weekday) || word.is(Sense::relative_day))
        return false;
      if (word.has_content() && !trial.call.name.has_stem(word.stem)) return true;
    }
    return false;
  };
  const Clause* end = trial.request.clauses.data() + trial.request.clauses.size();
  for (const Clause* clause = trial.scope.clause + 1;
       clause != end && clause->part == trial.scope.clause->part; ++clause)
    if (clause->repairs && clause->mood == Mood::asks && has_value(*clause))
      return !is_ours(*clause) && is_ours(*trial.scope.clause);
  return false;
}

}  // namespace

bool is_forbidden(const Trial& trial) {
  return !trial.call.tool->extracts && trial.scope.mood == Mood::forbids;
}

Finding check_order(const Trial& trial) {
  const Call& call = trial.call;
  if (trial.scope.clause == nullptr || call.tool->extracts) return std::nullopt;
  if (is_forbidden(trial)) return Objection{Reason::negated, "", "the request says not to do this"};
  // "My 7 o'clock alarm, cancel that" takes nothing back.
  const bool is_the_undoing = call.name.has(Sense::undoes) && !trial.scope.clause->is_whole;
  if ((trial.scope.mood == Mood::taken_back && !is_the_undoing) || misses_the_repair(trial))
    return Objection{Reason::taken_back, "", "the request takes this back"};
  // A tool of unknown effect may only read. Without a description, even its name says little.
  if (call.reads() || (!call.acts() && call.description.empty())) return std::nullopt;
  if (trial.scope.mood == Mood::excepts || takes_in_the_exception(trial))
    return Objection{Reason::negated, "", "the request makes an exception, which this includes"};

  switch (trial.scope.mood) {
    case Mood::questions: {
      // "Check off the milk" has the tool's own verb.
      const Word& head = trial.words[trial.scope.clause->head];
      if (!call.acts() ||
          (head.length(Sense::inquiry) == 1 && head.stem == call.description[0].stem))
        break;
      return no_order("asks a question");
    }
    case Mood::reports:
      return no_order("reports someone's words");
    case Mood::supposes:
      if (!call.acts()) break;
      return no_order("only supposes");
    case Mood::depends:
      if (!call.acts() || has_argument_for(call, Sense::condition_key)) break;
      return Objection{Reason::not_an_order, "",
                       "the request has a condition, which nothing checks"};
    case Mood::recounts:
      if (recounts_the_action(trial)) return no_order("tells what someone does or did");
      break;
    case Mood::tells:
      if (states_the_result(trial)) return no_order("tells how things are");
      break;
    default:
      break;
  }
  return std::nullopt;
}

}  // namespace needle::guard
