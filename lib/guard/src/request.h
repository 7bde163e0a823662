// The request, parted into clauses, each with its mood.
#pragma once

#include <span>
#include <vector>

#include "arguments.h"
#include "reading/text.h"

namespace needle::guard {

enum class Mood {
  asks,
  tells,       // "it is late"
  questions,   // "is the light on"
  recounts,    // "I turned it off", "I'll turn it off"
  reports,     // "she said turn it off", and a quotation
  supposes,    // "what if you turn it off"
  depends,     // "turn it off if it rains": both clauses
  forbids,     // "don't skip this song"
  declines,    // "I don't want to hear this song", which may well ask for a call
  excepts,     // "except the kitchen"
  taken_back,  // what comes before "never mind"
};

struct Clause : Span {
  Mood mood = Mood::asks;
  std::size_t head = 0;  // its first word after any lead-in
  std::size_t verb = 0;  // the same, or the word after a negation or a subject
  // It has a verb of its own. One that has none goes with its neighbour: "at 7", "and the hall".
  bool is_whole = false;
  bool repairs = false;  // it follows "no, wait" or the like
  std::size_t sentence = 0;
  std::size_t part = 0;  // shared by one whole clause and those that go with it
};

// What the speaker replaced, as the five in "five, no, ten minutes", is left out of its amounts,
// times and dates.
struct Request : Text {
  // The calls tell which words are only text, such as a message or the title of a song.
  Request(std::string_view text, std::span<const Call> calls, const std::optional<Now>& now = {});

  bool is_english;
  std::vector<bool> is_carried;  // by word: a string in some call has it
  std::vector<Clause> clauses;
  std::vector<std::size_t> clause_at;  // by word

  const Clause& clause_of(std::size_t word) const { return clauses[clause_at[word]]; }
  bool carries(std::size_t word) const { return word < is_carried.size() && is_carried[word]; }
  bool has(Mood mood) const;
};

// The steps of Request's constructor. `verbs` are the stems that start the called tools' names.
std::vector<Clause> clauses_in(const Request& request, std::span<const std::string> verbs);
void spread_moods(Request& request);

}  // namespace needle::guard
