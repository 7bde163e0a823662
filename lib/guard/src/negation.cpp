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
constexpr std::string_view kThanks = "thanks thank merci danke gracias grazie obrigado";

// A clause that opens with one of these states a fact.
constexpr std::string_view kStatements =
    "its im theres thats hes shes theyre were it there that he she they";

// A tool with one of these in its name may well be how a prohibition is carried out.
constexpr std::string_view kUndoing =
    "cancel disable stop mute silence delete remove block unsubscribe";

// What may come before an order.
constexpr std::string_view kLeadIns =
    "please pls just and but then so also now hey ok okay oh well actually kindly no wait really "
    "could can would will you i said make be sure try remember better there is theres mais et aber "
    "und pero y bitte por favor";

// After these a negation forbids no action: "don't forget", "don't leave it on", "don't you think".
constexpr std::string_view kHarmless =
    "forget forgetting worry worries hesitate hesitating mind disturb let leave keep wait care "
    "know think miss be have fail you i we they like understand remember oublie oubliez olvides "
    "vergiss dimenticare esqueça déranger sé sais";

constexpr std::string_view kGenericVerbs = "set get control do make change update handle hass";
constexpr std::string_view kOn = "on enable enabled open start";
constexpr std::string_view kOff = "off disable disabled close stop";

// The length of the negation that `words` start with, or 0.
std::size_t negation_length(Span words) {
  const auto has = [&](std::size_t i, std::string_view list) {
    return i < words.size() && is_one_of(words[i].text, list);
  };
  if (has(0, "do should must") && has(1, "not never")) return 2;
  if (has(0, "no") && has(1, "need") && has(2, "to for")) return 3;
  if (has(0, "not") && has(1, "to")) return 2;
  if (has(0, "dont donot never shouldnt mustnt nunca niemals")) return 1;
  // The Italian "non accendere" and the Portuguese "não acenda a luz", and not "non-stop".
  if (has(0, "non") && words.size() > 1 && words[1].joint == 0 && words[1].text.ends_with("re"))
    return 1;
  if (has(0, "não") && has(2, "o a os as") && !words[1].text.ends_with('o')) return 1;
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

// A German order starts with its verb, and has its negation further on: "mach das Licht nicht an".
bool is_german_prohibition(Span words) {
  if (is_one_of(words[0].text,
                "ich es wir er sie mir mein meine das der die wenn ob damit dass warum ist"))
    return false;
  for (std::size_t i = 1; i + 1 < words.size(); ++i)
    if (is_one_of(words[i].text, "niemals keinen") ||
        (words[i].text == "nicht" && is_one_of(words[i + 1].text, "ein aus an auf zu ab")))
      return true;
  return false;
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

Clauses::Clauses(const Text& request, std::span<const Call> calls)
    : request_(request), calls_(calls) {
  for (const Call& call : calls)
    if (const Words name = words_of_name(call.tool->name);
        !name.empty() && !has_stem(verbs_, name[0].text))
      verbs_.push_back(name[0]);
  const Words& words = request.words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (starts_clause(i)) clauses_.push_back({i, i});
    ++clauses_.back().end;
  }
  for (const Quantity& quantity : request.quantities)
    std::ranges::upper_bound(clauses_, quantity.first, {}, &Clause::end)
        ->quantities.push_back(&quantity);
  // "Please," says nothing by itself.
  std::erase_if(clauses_, [&](const Clause& clause) {
    return std::all_of(&words[clause.first], words.data() + clause.end, [](const Word& word) {
      return is_one_of(word.text, kLeadIns) || is_one_of(word.text, kThanks);
    });
  });

  const Clause* before = nullptr;
  for (Clause& clause : clauses_) {
    read_mood(clause);
    // "Don't text Ben and Anna" has one verb for both.
    if (before != nullptr && before->mood == Mood::forbids && clause.mood == Mood::asks &&
        words[clause.first].text == "and" && !is_command(clause.first + 1) &&
        !is_command(clause.first + 2)) {
      clause.mood = Mood::forbids;
      clause.verb = before->verb;
    }
    for (const Call& call : calls)
      clause.best_overlap =
          std::max(clause.best_overlap, clause.overlaps.emplace_back(overlap(clause, call)).size());
    before = &clause;
  }
}

bool Clauses::is_command(std::size_t word) const {
  return word < request_.words.size() && (is_one_of(request_.words[word].text, kCommands) ||
                                          has_stem(verbs_, request_.words[word].text));
}

bool Clauses::starts_clause(std::size_t word) const {
  const Words& words = request_.words;
  if (word == 0) return true;
  if (words[word].is_quoted && words[word - 1].is_quoted) return false;
  if (words[word].starts_clause) return true;
  const std::string_view text = words[word].text;
  const std::string_view before = words[word - 1].text;
  if (is_one_of(text, "and et und y")) return true;
  if (text == "so" && word + 2 >= words.size()) return false;  // "so bright"
  if (is_one_of(text, kConjunctions)) return !is_one_of(before, "dont not never it");
  // "Alexa don't open it", and not "shops that don't open".
  if (const std::size_t length = negation_length(Span(words).subspan(word)); length > 0)
    return is_command(word + length) && (before == "you" || text != "not") &&
           !is_one_of(before, "i we they why that which who to should must");
  return is_one_of(text, kCommands) && word + 1 < words.size() &&
         is_one_of(words[word + 1].text, "the a an my on off it me some") &&
         !is_one_of(before, kNotBeforeCommand) && !is_one_of(before, kLeadIns);
}

void Clauses::read_mood(Clause& clause) const {
  const Span all = Span(request_.words).first(clause.end);
  std::size_t at = clause.first;
  while (at < all.size() && negation_length(all.subspan(at)) == 0 &&
         (is_one_of(all[at].text, kLeadIns) || all[at].text == "we"))
    ++at;
  if (at == all.size() || all[at].is_quoted) return;

  const std::size_t length = negation_length(all.subspan(at));
  if (length == 0 && !is_german_prohibition(all.subspan(at))) {
    const bool states = has_any(all.subspan(clause.first, at + 1 - clause.first), kStatements);
    if (states && !is_command(at) && clauses_.size() > 1) clause.mood = Mood::tells;
    return;
  }
  std::size_t verb = std::min(at + length, all.size() - 1);  // a bare "don't" has none
  // "Don't add milk" forbids, even if the model takes those words for the name of a task.
  const bool opens_with_order = &clause == &clauses_.front() && length > 0 && is_command(verb);
  if (!opens_with_order &&
      is_carried(all.subspan(at, length == 0 ? all.size() - at : verb + 1 - at), calls_))
    return;
  if (length == 0 && std::ranges::any_of(all.subspan(at), [&](const Word& word) {
        return is_one_of(word.text, "nicht niemals keinen") && is_carried({&word, 1}, calls_);
      }))
    return;
  if (has_any(all.subspan(verb), "so too")) return;  // "don't make it so bright" asks for less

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
    const auto has_value = [&](const Quantity* quantity) {
      if (time) return std::fmod(quantity->readings[0], 12) == *time / 60 % 12;
      return argument.is_number() && gives_value(*quantity, argument, number_in(*argument.value));
    };
    const auto is_there = [&](const Word& word) { return has_stem(words, word.text); };
    if (std::ranges::any_of(clause.quantities, has_value) ||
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

// "Turn it on. Actually, don't."
bool Clauses::is_retracted() const {
  if (clauses_.empty() || clauses_.back().mood != Mood::forbids) return false;
  const Clause& last = clauses_.back();
  return std::all_of(&request_.words[last.verb], request_.words.data() + last.end,
                     [](const Word& word) { return is_one_of(word.text, "dont not do that it"); });
}

bool Clauses::forbid(std::size_t call) const {
  const bool undoes = has_any(words_of_name(calls_[call].tool->name), kUndoing);
  const auto forbids = [](const Clause& clause) { return clause.mood == Mood::forbids; };
  if (!undoes && !clauses_.empty() && (is_retracted() || std::ranges::all_of(clauses_, forbids)))
    return true;

  return std::ranges::any_of(clauses_, [&](const Clause& negated) {
    const Overlap& shared = negated.overlaps[call];
    if ((!forbids(negated) && negated.mood != Mood::declines) || shared.is_opposite) return false;
    if (!shared.has_action && !(forbids(negated) && shared.has_subject && !undoes)) return false;
    // Another clause asks for the call if it gives something that the negated one does not.
    return std::ranges::none_of(clauses_, [&](const Clause& other) {
      const Overlap& asked = other.overlaps[call];
      return other.mood == Mood::asks && asked.size() == other.best_overlap &&
             !(std::ranges::includes(shared.names, asked.names) &&
               std::ranges::includes(shared.values, asked.values));
    });
  });
}

bool Clauses::speak_of(std::size_t call, std::size_t word) const {
  const auto clause = std::ranges::upper_bound(clauses_, word, {}, &Clause::end);
  return clause != clauses_.end() && clause->mood == Mood::asks &&
         clause->overlaps[call].size() == clause->best_overlap;
}

}  // namespace needle::guard
