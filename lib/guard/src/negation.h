// Which clauses of a request forbid something, and which calls those clauses speak of.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "arguments.h"

namespace needle::guard {

// A request's clauses, matched with the calls that were made for it.
class Clauses {
 public:
  // Both outlive this.
  Clauses(const Text& request, std::span<const Call> calls);

  // Whether any clause forbids something.
  bool has_prohibition() const;

  // Whether the call does what a clause forbids, and no other clause asks for it.
  bool forbid(std::size_t call) const;

  // Whether no other call has more in common with the clause that holds this word.
  bool speak_of(std::size_t call, std::size_t word) const;

 private:
  enum class Mood {
    asks,
    tells,     // "it is late"
    forbids,   // "don't skip this song"
    declines,  // "I don't want to hear this song", which may well ask for a call
  };

  // What a clause has in common with a call.
  struct Overlap {
    std::set<std::string> names;   // words of the tool's name
    std::set<std::string> values;  // the paths of arguments
    bool has_action = false;       // the clause's verb is the tool's, or it has all of its nouns
    bool has_subject = false;      // one of the values is a number, or a string other than a state
    bool is_opposite = false;      // one says on, and the other off

    std::size_t size() const { return names.size() + values.size(); }
  };

  struct Clause {
    std::size_t first;
    std::size_t end;
    Mood mood = Mood::asks;
    std::size_t verb = 0;  // the word after the negation
    std::vector<const Quantity*> quantities;
    std::vector<Overlap> overlaps;  // by call
    std::size_t best_overlap = 0;
  };

  bool is_command(std::size_t word) const;
  bool starts_clause(std::size_t word) const;
  void read_mood(Clause& clause) const;
  Overlap overlap(const Clause& clause, const Call& call) const;
  bool is_retracted() const;

  const Text& request_;
  std::span<const Call> calls_;
  Words verbs_;  // the first word of each called tool's name
  std::vector<Clause> clauses_;
};

}  // namespace needle::guard
