#include "negation.h"

#include <algorithm>
#include <cmath>

#include "grounding.h"

namespace needle::guard {
namespace {

using Span = std::span<const Word>;

// Speech comes without punctuation, so one of these may start a clause in mid-sentence.
constexpr std::string_view kCommands =
    "turn switch set dim play put start stop pause resume skip open close lock unlock send text "
    "tell call add log remind wake show get find make create run";
constexpr std::string_view kNotBeforeCommand =
    "to or nor the a an my your our this that any not dont never ever please just you i we me it "
    "him her them shouldnt mustnt even yet actually";
constexpr std::string_view kConjunctions =
    "but then except instead unless so because however only just mais aber sondern pero sino";
constexpr std::string_view kDeterminers = "the a an my your our this that le la les der die das el";

// What may come before an order.
constexpr std::string_view kLeadIns =
    "please pls just and but then so also now hey ok okay oh well actually kindly no wait really "
    "could can would will you i said make be sure try remember better there is theres mais et aber "
    "und pero y bitte por favor";

// After these a negation forbids no action: "don't forget", "don't leave it on", "don't you think".
constexpr std::string_view kHarmless =
    "forget forgetting worry worries hesitate hesitating mind disturb let leave keep wait care "
    "know "
    "think miss be have fail you i we they like understand remember oublie oubliez olvides vergiss "
    "dimenticare sé sais weiss";

constexpr std::string_view kGenericVerbs = "set get control do make change update handle hass";
constexpr std::string_view kOn = "on enable enabled open start";
constexpr std::string_view kOff = "off disable disabled close stop";

bool starts_clause(const Words& words, std::size_t i) {
  const Word& word = words[i];
  if (i == 0) return true;
  if (word.is_quoted && words[i - 1].is_quoted) return false;
  if (word.starts_clause) return true;
  const bool follows_negation = is_one_of(words[i - 1].text, "dont not never");
  if (is_one_of(word.text, kConjunctions)) return !follows_negation;
  if (is_one_of(word.text, "and et und y"))
    return i + 1 < words.size() && !is_one_of(words[i + 1].text, kDeterminers);
  return is_one_of(word.text, kCommands) && i + 1 < words.size() &&
         is_one_of(words[i + 1].text, "the a an my on off it me some") &&
         !is_one_of(words[i - 1].text, kNotBeforeCommand) &&
         !is_one_of(words[i - 1].text, kLeadIns);
}

// The length of the negation that `words` start with, or 0.
std::size_t negation_length(Span words) {
  const auto has = [&](std::size_t i, std::string_view list) {
    return i < words.size() && is_one_of(words[i].text, list);
  };
  if (has(0, "do should must") && has(1, "not never")) return 2;
  if (has(0, "no") && has(1, "need") && has(2, "to for")) return 3;
  if (has(0, "not") && has(1, "to")) return 2;
  if (has(0, "dont donot never shouldnt mustnt nunca niemals non não")) return 1;
  // "Would you not turn it on", and not "turn on the hall light, not the kitchen's".
  if (has(0, "not") && has(1, kCommands)) return 1;
  if (has(0, "ne n") &&
      (has(1, "pas jamais plus") || has(2, "pas jamais plus") || has(3, "pas jamais plus")))
    return has(1, "pas jamais plus") ? 2 : 1;
  // Spanish "no" and a verb in the subjunctive: "no apagues la luz".
  if (has(0, "no") && has(2, "el la los las un una ningún ninguna") &&
      (words[1].text.ends_with("es") || words[1].text.ends_with("as")))
    return 1;
  return 0;
}

// A German order starts with its verb, and has its negation further on.
bool is_german_prohibition(Span words) {
  return !is_one_of(words[0].text, "ich es wir er sie das der die wenn ob damit dass warum ist") &&
         std::ranges::any_of(words.subspan(1), [](const Word& word) {
           return is_one_of(word.text, "nicht niemals keinen");
         });
}

bool has_run(Span words, Span run) {
  const auto is_same = [](const Word& a, const Word& b) { return a.text == b.text; };
  return std::search(words.begin(), words.end(), run.begin(), run.end(), is_same) != words.end();
}

// Whether some call carries these words as text, such as a message or the title of a song.
bool is_carried(Span words, std::span<const Call> calls) {
  return std::ranges::any_of(calls, [&](const Call& call) {
    return std::ranges::any_of(call.arguments, [&](const Argument& argument) {
      return argument.is_string() && !argument.is_listed &&
             has_run(words_of(argument.value->as_string()), words);
    });
  });
}

bool has_any(Span words, std::string_view list) {
  return std::ranges::any_of(words, [&](const Word& word) { return is_one_of(word.text, list); });
}

// Whether the argument switches something on or off, if it does either.
std::optional<bool> state_of(const Argument& argument) {
  if (argument.value->is_bool()) return argument.value->as_bool();
  if (!argument.is_string()) return std::nullopt;
  if (is_one_of(argument.value->as_string(), kOn)) return true;
  if (is_one_of(argument.value->as_string(), kOff)) return false;
  return std::nullopt;
}

}  // namespace

Clauses::Clauses(const Text& request, std::span<const Call> calls) : request_(request) {
  const Words& words = request.words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (starts_clause(words, i)) clauses_.push_back({i, i});
    ++clauses_.back().end;
  }
  // "Please," says nothing by itself.
  std::erase_if(clauses_, [&](const Clause& clause) {
    return std::all_of(&words[clause.first], words.data() + clause.end, [](const Word& word) {
      return is_one_of(word.text, kLeadIns) || is_one_of(word.text, "thanks thank");
    });
  });
  for (Clause& clause : clauses_) {
    read_mood(clause, calls);
    for (const Call& call : calls) clause.overlaps.push_back(overlap(clause, call));
  }
}

void Clauses::read_mood(Clause& clause, std::span<const Call> calls) const {
  const Span all = Span(request_.words).first(clause.end);
  std::size_t at = clause.first;
  while (at < all.size() && negation_length(all.subspan(at)) == 0 &&
         (is_one_of(all[at].text, kLeadIns) || all[at].text == "we"))
    ++at;
  if (at == all.size() || all[at].is_quoted) return;

  std::size_t verb = at + negation_length(all.subspan(at));
  if (verb == at && !is_german_prohibition(all.subspan(at))) return;
  verb = std::min(verb, all.size() - 1);  // a bare "don't" has none
  const std::size_t carried = verb == at ? all.size() - at : verb + 1 - at;
  if (is_carried(all.subspan(at, carried), calls)) return;
  if (verb == at && std::ranges::any_of(all.subspan(at), [&](const Word& word) {
        return is_one_of(word.text, "nicht niemals keinen") && is_carried({&word, 1}, calls);
      }))
    return;

  const auto skip = [&](std::string_view list) {
    const std::size_t before = verb;
    while (verb + 1 < all.size() && is_one_of(all[verb].text, list)) ++verb;
    return verb > before;
  };
  skip("ever even yet actually bother");
  const bool is_wish = skip("want need");
  const bool is_statement = at > clause.first && is_one_of(all[at - 1].text, "i we");
  const bool is_for_us = is_wish && skip("you");
  if (is_wish) skip("to");
  if (is_one_of(all[verb].text, kHarmless) || (is_statement && !is_wish)) return;
  clause.mood = is_wish && !is_for_us ? Mood::declines : Mood::forbids;
  clause.verb = verb;
}

Clauses::Overlap Clauses::overlap(const Clause& clause, const Call& call) const {
  const Span words = Span(request_.words).subspan(clause.first, clause.end - clause.first);
  const std::string_view verb = request_.words[clause.verb].text;
  const Words name = words_of_name(call.tool->name);
  Overlap shared;
  std::size_t nouns = 0;
  for (const Word& word : name) {
    if (is_one_of(word.text, kGenericVerbs)) continue;
    ++nouns;
    if (has_stem(words, word.text)) shared.names.insert(word.text);
  }
  const bool is_generic = is_one_of(verb, kGenericVerbs) || verb == "turn";
  const bool has_nouns = nouns > 0 && shared.names.size() == nouns;
  // "I don't need a timer" declines one, where "I don't need the timer" may ask to cancel it.
  shared.has_action = (!is_generic && has_stem(name, verb)) ||
                      (has_nouns && (clause.mood != Mood::declines || is_generic ||
                                     is_one_of(verb, "a an any another")));

  for (const Argument& argument : call.arguments) {
    if (argument.value == nullptr || argument.value->is_null()) continue;
    if (const std::optional<bool> state = state_of(argument)) {
      if (has_any(words, *state ? kOn : kOff))
        shared.values.insert(argument.path);
      else if (has_any(words, *state ? kOff : kOn))
        shared.is_opposite = true;
      continue;
    }
    const Words value = argument.is_string() ? words_of_name(argument.value->as_string()) : Words();
    const std::optional<int> time =
        argument.is_string() ? time_of_day(argument.value->as_string()) : std::nullopt;
    const auto has_value = [&](const Quantity& quantity) {
      if (quantity.first < clause.first || quantity.first >= clause.end) return false;
      if (time) return std::fmod(quantity.readings[0], 12) == *time / 60 % 12;
      return argument.is_number() && gives_value(quantity, argument, number_in(*argument.value));
    };
    const auto is_there = [&](const Word& word) { return has_stem(words, word.text); };
    if (std::ranges::any_of(request_.quantities, has_value) ||
        (!value.empty() && std::ranges::all_of(value, is_there))) {
      shared.values.insert(argument.path);
      shared.has_subject = true;
    }
  }
  return shared;
}

bool Clauses::has_prohibition() const {
  return std::ranges::count(clauses_, Mood::forbids, &Clause::mood) != 0;
}

bool Clauses::is_best_for(const Clause& clause, std::size_t call) const {
  return std::ranges::none_of(clause.overlaps, [&](const Overlap& other) {
    return other.size() > clause.overlaps[call].size();
  });
}

bool Clauses::forbid(std::size_t call) const {
  const auto forbids = [](const Clause& clause) { return clause.mood == Mood::forbids; };
  if (!clauses_.empty() && std::ranges::all_of(clauses_, forbids)) return true;

  return std::ranges::any_of(clauses_, [&](const Clause& negated) {
    const Overlap& shared = negated.overlaps[call];
    if (negated.mood == Mood::asks || shared.is_opposite) return false;
    if (!shared.has_action && !(forbids(negated) && shared.has_subject)) return false;
    // Another clause asks for the call if it gives something that the negated one does not.
    return std::ranges::none_of(clauses_, [&](const Clause& other) {
      const Overlap& asked = other.overlaps[call];
      return other.mood == Mood::asks && is_best_for(other, call) &&
             !(std::ranges::includes(shared.names, asked.names) &&
               std::ranges::includes(shared.values, asked.values));
    });
  });
}

bool Clauses::speak_of(std::size_t call, std::size_t word) const {
  const auto clause = std::ranges::upper_bound(clauses_, word, {}, &Clause::end);
  return clause != clauses_.end() && clause->mood == Mood::asks && is_best_for(*clause, call);
}

}  // namespace needle::guard
