// The request is about what the tool is for.
#include <algorithm>
#include <set>

#include "rules/rules.h"

namespace needle::guard {
namespace {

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

// It names the right thing, and asks for something else to be done with it. Nothing is removed
// without a word for that, and "remind me to call" calls nobody.
bool has_another_verb(const Trial& trial) {
  const Call& call = trial.call;
  const Word& verb = trial.words[trial.scope.clause->verb];
  if (verb.is(Sense::reminding) && call.acts() && !call.is_about(Sense::timing) &&
      !call.name.has(Sense::polar) && !call.name.has(Sense::weakly_polar))
    return true;
  if (poles_of(call) != std::vector{pole(kMembership, false)} || trial.scope.mood != Mood::asks ||
      !trial.context.earlier.empty() || !trial.words.has(Sense::plain))
    return false;
  for (std::size_t at = 0; at < trial.words.size(); ++at) {
    const Word& word = trial.words[at];
    const std::optional<Pole> said =
        word.is(Sense::polar) ? word.value(Sense::polar) : word.value(Sense::particle);
    const bool is_negative = said && *said != pole(axis_of(*said)) && axis_of(*said) != kOrder;
    const bool counts = trial.is_near(at) || !trial.scope.clause->is_whole ||
                        trial.request.clause_of(at).mood != Mood::asks ||
                        trial.words.has(Sense::pronoun, trial.request.clause_of(at));
    if ((is_negative || word.is(Sense::undoes) || word.is(Sense::parting)) && counts) return false;
  }
  return true;
}

}  // namespace

Finding check_relevance(const Trial& trial) {
  const Call& call = trial.call;
  const Context& context = trial.context;
  if (call.description.empty() || !context.evidence.results.empty() || trial.is_triggered())
    return std::nullopt;
  Objection unrelated{Reason::unrelated, "", "the request is about something else"};
  if (has_another_verb(trial)) return unrelated;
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
  return unrelated;
}

}  // namespace needle::guard
