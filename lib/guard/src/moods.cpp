// How one clause changes the mood of others. "If it rains" puts a whole sentence in doubt, and
// "never mind" takes back what came before it.
#include <algorithm>

#include "request.h"

namespace needle::guard {
namespace {

using Clauses = std::span<Clause>;

bool can_change(const Clause& clause) {
  return clause.mood == Mood::asks || clause.mood == Mood::tells;
}

void set_moods(Clauses clauses, Mood mood) {
  for (Clause& clause : clauses)
    if (can_change(clause)) clause.mood = mood;
}

bool opens_with(const Words& words, const Clause& clause, Sense sense) {
  return words.has(sense, {clause.first, clause.head});
}

// "Don't text Ben and Anna" has one verb for both, and so has "is it on, the one in the hall?".
void continue_moods(const Words& words, Clauses sentence) {
  for (std::size_t i = 1; i < sentence.size(); ++i) {
    const Clause& before = sentence[i - 1];
    Clause& clause = sentence[i];
    const bool is_joined = words[clause.first].is(Sense::coordinator);
    const bool is_bare = !clause.is_whole && !clause.repairs && !words.has(Sense::wish, clause) &&
                         !opens_with(words, clause, Sense::conjunction);
    const bool goes_on =
        before.mood == Mood::questions ||
        (is_joined && (before.mood == Mood::forbids || before.mood == Mood::excepts ||
                       before.mood == Mood::recounts));
    if (clause.mood == Mood::asks && is_bare && goes_on) {
      clause.mood = before.mood;
      clause.verb = before.verb;
    }
  }
  // "The hall light, is it on?"
  const auto whole = std::ranges::find_if(sentence, &Clause::is_whole);
  if (whole != sentence.end() && whole->mood == Mood::questions &&
      words[whole->head + 1].is(Sense::subject))
    set_moods({sentence.begin(), whole}, Mood::questions);
}

// "She said, turn it off" goes on past its comma. "She said it is late, turn it off" does not.
bool lacks_its_words(const Words& words, const Clause& report) {
  constexpr std::size_t kReach = 3;
  const Span tail{report.end - std::min(kReach, report.end - report.head), report.end};
  return (words.has(Sense::reporting, tail) && !words.has(Sense::copula, tail)) ||
         words[report.end].pause == Pause::colon || words[report.head].is(Sense::citing);
}

void spread_reports(const Words& words, Clauses sentence) {
  bool is_reported = false;
  for (std::size_t i = 0; i < sentence.size(); ++i) {
    Clause& clause = sentence[i];
    if (clause.mood == Mood::reports) {
      is_reported = lacks_its_words(words, clause);
      // "Turn it off, she said."
      if (is_reported && i + 1 == sentence.size() && words[clause.first].pause == Pause::comma)
        set_moods(sentence, Mood::reports);
    } else if (words[clause.first].is(Sense::conjunction)) {
      is_reported = false;
    } else if (is_reported || (i > 0 && sentence[i - 1].mood == Mood::reports &&
                               words[clause.first].is(Sense::coordinator))) {
      set_moods({&clause, 1}, Mood::reports);
    }
  }
}

// "When it's 7" and "when 10 minutes are up" give a time, which an argument may take.
bool gives_a_time(const Request& request, const Clause& clause) {
  const auto time = std::ranges::lower_bound(request.quantities, clause.head + 1, {}, &Span::first);
  return request.words[clause.head].is(Sense::time_condition) && time != request.quantities.end() &&
         time->first <= clause.head + 3 && time->first < clause.end &&
         (time->unit == nullptr || time->is_duration());
}

// `earlier` is the sentence before, for "Turn it off. Only if it is late."
void spread_conditions(const Request& request, Clauses earlier, Clauses sentence) {
  for (std::size_t i = 0; i < sentence.size(); ++i) {
    Clause& clause = sentence[i];
    if (clause.mood == Mood::depends && gives_a_time(request, clause)) {
      clause.mood = Mood::asks;
      clause.is_whole = false;
    }
    if (clause.mood != Mood::supposes && clause.mood != Mood::depends) continue;
    // In "turn it on, and if it rains close the blinds" the first order stands.
    const bool looks_ahead =
        i + 1 < sentence.size() &&
        (clause.mood == Mood::supposes || opens_with(request.words, clause, Sense::coordinator));
    set_moods(sentence.subspan(looks_ahead ? i : 0), clause.mood);
    if (sentence.size() == 1 && clause.mood == Mood::depends) set_moods(earlier, clause.mood);
    return;
  }
}

void number_parts(Clauses clauses) {
  std::size_t part = 0;
  bool has_whole = false;
  for (Clause& clause : clauses) {
    if (clause.is_whole && std::exchange(has_whole, true)) ++part;
    clause.part = part;
  }
}

// Whether the clause takes back the order before it, and not just one of its values.
bool retracts(const Words& words, const Clause& clause, const Clause& order) {
  const Span rest{clause.head, clause.end};
  const bool is_empty =
      std::none_of(&words[0] + rest.first, &words[0] + rest.end, [](const Word& word) {
        return (word.has_content() && !word.is(Sense::negation)) || word.is(Sense::particle) ||
               word.is(Sense::number);
      });
  if (clause.mood == Mood::forbids) return is_empty;  // "actually, don't"
  if (!clause.repairs) return false;
  if (opens_with(words, clause, Sense::retraction)) return is_empty || clause.is_whole;
  if (is_empty)
    return opens_with(words, clause, Sense::refusal) && !words.has(Sense::thanks, clause);
  return clause.is_whole && clause.mood == Mood::asks && !words.has(Sense::addition, clause) &&
         (opens_with(words, clause, Sense::refusal) ||
          words[clause.verb].text == words[order.verb].text ||
          words.has(Sense::substitution, {clause.first, clause.end + 1}));
}

void take_back(const Words& words, Clauses clauses) {
  std::size_t start = 0;  // of the last part that asked for something
  const Clause* order = nullptr;
  for (std::size_t i = 0; i < clauses.size(); ++i) {
    const Clause& clause = clauses[i];
    if (order != nullptr && retracts(words, clause, *order)) {
      // With nothing after it, it takes back everything.
      const std::size_t first = i + 1 == clauses.size() && clause.mood != Mood::asks ? 0 : start;
      set_moods(clauses.subspan(first, i - first), Mood::taken_back);
      order = nullptr;
    }
    if (clause.mood != Mood::asks || (order != nullptr && !clause.is_whole)) continue;
    if (order == nullptr || order->part != clause.part) start = i;
    order = &clause;
  }
}

}  // namespace

void spread_moods(Request& request) {
  const Clauses all = request.clauses;
  Clauses earlier;
  for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
    while (end < all.size() && all[end].sentence == all[first].sentence) ++end;
    const Clauses sentence = all.subspan(first, end - first);
    continue_moods(request.words, sentence);
    spread_reports(request.words, sentence);
    spread_conditions(request, earlier, sentence);
    earlier = sentence;
  }
  number_parts(all);
  take_back(request.words, all);
}

}  // namespace needle::guard
