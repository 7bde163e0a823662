#include "request.h"

#include <algorithm>
#include <unordered_set>

namespace needle::guard {
namespace {

// A word is carried if it is all of a string, or stands beside the same word in both.
std::vector<bool> carried_words(const Words& words, std::span<const Call> calls) {
  std::unordered_set<std::string> pieces;
  for (const Call& call : calls)
    for (const Argument& argument : call.arguments) {
      if (!argument.is_free_text()) continue;
      const Words value(argument.value->as_string());
      if (value.size() == 1) pieces.insert(value[0].text);
      for (std::size_t i = 1; i < value.size(); ++i)
        pieces.insert(value[i - 1].text + ' ' + value[i].text);
    }
  std::vector<bool> is_carried(words.size());
  for (std::size_t i = 0; i < words.size() && !pieces.empty(); ++i) {
    if (pieces.contains(words[i].text)) is_carried[i] = true;
    if (i > 0 && pieces.contains(words[i - 1].text + ' ' + words[i].text))
      is_carried[i - 1] = is_carried[i] = true;
  }
  return is_carried;
}

// Names and titles are in any language, so the words that the calls carry do not count. A word of
// the tools' own counts as known.
bool is_in_english(const Request& request, std::span<const Call> calls) {
  std::unordered_set<std::string_view> declared;
  for (const Call& call : calls) {
    for (const Words* words : {&call.name, &call.description})
      for (const Word& word : *words) declared.insert(word.stem);
    for (const Argument& argument : call.arguments)
      for (const Word& word : argument.key) declared.insert(word.stem);
  }
  std::size_t english = 0, foreign = 0, unknown = 0;
  for (std::size_t i = 0; i < request.words.size(); ++i) {
    const Word& word = request.words[i];
    if (request.is_carried[i] || word.is_numeral() || word.is(Sense::international)) continue;
    if (word.is(Sense::foreign) || std::ranges::any_of(word.text, [](char c) { return c & 0x80; }))
      ++foreign;
    else if (word.is_english)
      ++english;
    else if (!declared.contains(word.stem))
      ++unknown;
  }
  return (foreign == 0 || english > foreign) && (unknown <= 2 * english || unknown == 1);
}

// Removes each of `mentions` that a repair replaces with the next. `is_replaced` may amend the new
// one.
template <typename Mention>
void remove_replaced(const Request& request, std::vector<Mention>& mentions, auto is_replaced) {
  std::vector<Mention> kept;
  for (Mention& mention : mentions) {
    const Clause& clause = request.clause_of(mention.first);
    if (!kept.empty() && clause.repairs && kept.back().end <= clause.first &&
        request.clause_of(kept.back().first).part == clause.part &&
        is_replaced(kept.back(), mention))
      kept.pop_back();
    kept.push_back(std::move(mention));
  }
  mentions = std::move(kept);
}

void apply_repairs(Request& request) {
  remove_replaced(request, request.quantities, [](const Quantity& old, Quantity& given) {
    if (!old.is_amount || !given.is_amount) return false;
    if (given.unit == nullptr) given.unit = old.unit;  // "two hours, no, three"
    return old.unit == nullptr || old.unit->dimension == given.unit->dimension;
  });
  remove_replaced(request, request.times, [](const TimeOfDay& old, TimeOfDay& given) {
    given.certainty = std::max(given.certainty, old.certainty);
    return true;
  });
  remove_replaced(request, request.dates, [](const Date&, const Date&) { return true; });
}

}  // namespace

Request::Request(std::string_view text, std::span<const Call> calls, const std::optional<Now>& now)
    : Text(text, now), is_carried(carried_words(words, calls)) {
  is_english = is_in_english(*this, calls);
  if (is_english) words.forget_other_languages();
  std::vector<std::string> verbs;
  for (const Call& call : calls)
    if (!call.name[0].is(Sense::topic) && std::ranges::count(verbs, call.name[0].stem) == 0)
      verbs.push_back(call.name[0].stem);
  clauses = clauses_in(*this, verbs);
  for (std::size_t i = 0; i < clauses.size(); ++i) clause_at.resize(clauses[i].end, i);
  spread_moods(*this);
  if (is_english) apply_repairs(*this);
}

bool Request::has(Mood mood) const { return std::ranges::count(clauses, mood, &Clause::mood) != 0; }

}  // namespace needle::guard
