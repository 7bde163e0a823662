// The guard's rules, and what they share. guard.cpp puts them in order.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grounding.h"
#include "needle/guard/guard.h"
#include "request.h"

namespace needle::guard {

using Reason = Objection::Reason;
using Finding = std::optional<Objection>;

// The part of the request that a call answers.
struct Scope {
  const Clause* clause = nullptr;  // it has most in common with the call; null if there is none
  Mood mood = Mood::asks;          // the clause's, or that of another which bars the call
};

// A value that the request settles, in place of the model's.
struct Change {
  const Argument* argument;
  std::optional<Json> value;  // empty to leave it out
  std::string why;
};

// All that is known about one answer.
struct Context {
  const Evidence& evidence;
  const Request& request;
  std::span<const Call> calls;
  Sources said;     // the request
  Sources facts;    // the tools' results, and the system text
  Sources earlier;  // requests
  Text reasoning{evidence.reasoning};
  std::multimap<double, std::size_t> reasoned;  // its numbers, and the word that each starts at
  std::vector<Scope> scopes;                    // by call
  std::vector<bool> is_taken;                   // by word: it gives some argument its value
  std::vector<bool> is_answered;                // by clause: it is some call's
};

// One call, as the rules see it.
class Trial {
 public:
  Trial(Context& shared, std::size_t index)
      : context(shared),
        request(shared.request),
        words(shared.request.words),
        call(shared.calls[index]),
        scope(shared.scopes[index]) {}

  Context& context;
  const Request& request;
  const Words& words;
  const Call& call;
  const Scope& scope;
  std::vector<Change> changes;

  // Take "at 7, turn on the office and the hall", and the call for the office. Every word is near
  // it: in its clause, or in one that goes with that. All but "and the hall", which is another
  // call's, are its own. "Office" and "hall" are taken, as each gives some argument its value.
  bool is_near(std::size_t word) const;
  bool is_own(std::size_t word) const;
  bool is_taken(Span span) const;

  // Rules that need words apply to an English request. A text to extract from is no request.
  bool reads_words() const { return request.is_english && !call.tool->extracts; }
  // Whoever wrote a trigger wants the call, even if the model is unsure.
  bool is_triggered() const {
    return std::ranges::count(context.evidence.triggered, call.tool->name) != 0;
  }
  bool was_told(const Argument& argument) const {
    return context.facts.mention(argument) || context.earlier.mention(argument);
  }

  // Gives the argument what the words `from` say. False if its schema does not allow that.
  bool correct(const Argument& argument, Json value, Span from);
  // Leaves out an argument that the request does not give.
  void drop(const Argument& argument);
  const Change* change_of(const Argument& argument) const;

  // The request does not give this argument, so the user should be asked.
  Objection missing(const Argument& argument) const;
  Objection left_over(Span span) const;
};

// scopes.cpp: each call's clause. The arguments know by now where they are given.
std::vector<Scope> find_scopes(const Request& request, std::span<const Call> calls);

// orders.cpp: the request orders the call.
Finding check_order(const Trial& trial);
bool is_forbidden(const Trial& trial);

// actions.cpp: the call is the action that it orders.
Finding check_action(const Trial& trial);
// Whether the options include opposites, such as "on" and "off".
bool is_switch(const Argument& argument);
// The pairs of opposites that the call takes a side in, and the side that a word takes.
std::vector<Pole> poles_of(const Call& call);
std::optional<Pole> pole_at(const Request& request, std::size_t at);

// relevance.cpp, for check_action: the request is about what the tool is for.
Finding check_relevance(const Trial& trial);

// Each value was given, and is corrected where the request settles it. A locate_ function fills in
// Argument::given_at.
void locate_numbers(const Request& request, Call& call);
void locate_moments(const Request& request, Call& call);
void locate_options(const Request& request, Call& call);
void locate_strings(const Request& request, Call& call);
inline void locate_values(const Request& request, Call& call) {
  for (const auto locate : {locate_numbers, locate_moments, locate_options, locate_strings})
    locate(request, call);
}
Finding check_number(Trial& trial, const Argument& argument);
Finding check_moments(Trial& trial);
Finding check_option(Trial& trial, const Argument& argument);
Finding check_string(const Trial& trial, const Argument& argument);

// overrules.cpp: the grammar chose no value against the model.
Finding check_overrules(const Trial& trial);

// leftovers.cpp: nothing that matters is left without an argument.
Finding check_leftovers(const Trial& trial);

}  // namespace needle::guard
