// The guard delivers a call only if the request supports it, and corrects a value that the request
// settles. It needs no model. docs/guard.md has the rules.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"
#include "needle/guard/clock.h"

namespace needle {

enum class Guard { off, on, strict };

std::string_view to_string(Guard guard);
Guard guard_named(std::string_view name);  // an Error for any other name

// Why a call should not be carried out.
struct Objection {
  enum class Reason {
    invalid,
    request_too_long,
    negated,
    taken_back,
    not_an_order,
    opposite,
    unrelated,
    missing_value,
    left_over,
    out_of_range,
    number_changed,
    overruled,
    low_confidence,
    ungrounded,
    unnamed_option,
    repeated,
    unasked,
  };

  Reason reason;
  std::string argument;           // its path; empty if the objection is to the whole call
  std::string message;            // one sentence
  Guard least_guard = Guard::on;  // the most lenient that withholds the call
  std::string question;           // what to ask the user, for a missing value
};

// A value that the request settles, in place of the model's.
struct Correction {
  std::string argument;  // its path
  Json from;             // null if the model left it out
  Json to;               // null if it is left out now
  std::string why;
};

// Two hints for clients, whatever the guard does.
struct Validation {
  std::vector<std::string> ungrounded;  // "tool.key", "tool.key.inner" or "tool.key[0]"
  bool negation = false;

  Json json() const;
};

// What there is to say about one call.
struct Verdict {
  std::optional<Objection> objection;  // the strongest
  Json corrected;                      // the call with its corrections, if it has any
  std::vector<Correction> corrections;
  Validation validation;  // of the model's own call, with the paths of arguments
};

// A place inside a value where the grammar refused the model's likeliest token. Both texts are
// JSON.
struct Overrule {
  const Json* value;    // inside the calls
  std::string wanted;   // the start of the value, as the model would have written it
  std::string written;  // the whole value
};

// What calls are judged by.
struct Evidence {
  std::string_view request;
  std::vector<std::string_view> earlier_requests;
  std::vector<std::string_view> results;  // of tools, so far
  // If the answer follows results, the calls that were delivered for the request.
  Json::Array made;
  bool follows_results = false;
  std::string_view system;
  std::optional<Now> now;  // without it, "tomorrow" settles no date
  std::string_view reasoning;
  std::vector<Overrule> overrules;
  std::optional<double> confidence;
  bool has_floor = false;     // the confidence is of the kind that kConfidenceFloor was chosen for
  double min_confidence = 0;  // the caller's own threshold, which holds with the guard off too
  std::vector<std::string> triggered;  // the tools whose trigger matched
  bool demands_a_call = false;         // the caller does, so the request need not
  bool request_was_cut = false;        // the model could not see all of it
};

inline constexpr double kConfidenceFloor = 0.1;

// Calls, and what there is to say against them.
struct Review {
  Json::Array calls;                  // the model's own
  std::vector<Verdict> verdicts;      // for each
  bool has_bare_prohibition = false;  // there is no valid call, and the request forbids something

  // After results, the words of an order that neither an earlier call nor one of these serves.
  std::string open_order;

  std::optional<Objection> too_unsure;  // against every call, for Evidence::min_confidence

  const std::optional<Objection>& objection_to(std::size_t call) const {
    return too_unsure ? too_unsure : verdicts[call].objection;
  }
  bool withholds(std::size_t call, Guard guard) const {
    const std::optional<Objection>& objection = objection_to(call);
    return objection && objection->least_guard <= guard;
  }
  // With their corrections, unless the guard is off.
  Json::Array delivered(Guard guard) const;
  Json::Array suppressed(Guard guard) const;
  // For each suppressed call, {"name", "reason", "argument", "message", "question"?}.
  Json::Array withheld(Guard guard) const;
  // For each value that differs in a delivered call, {"call", "name", "argument", "from", "to",
  // "why"}.
  Json::Array corrected(Guard guard) const;
  // A value that was corrected counts as grounded.
  Validation validation(Guard guard) const;
};

// Each call is an object with a "name" and "arguments".
Review review_calls(const Json::Array& calls, std::span<const Tool> tools,
                    const Evidence& evidence);

// Whether one of the tool's arguments is a date, or a date with a time.
bool takes_date(const Tool& tool);

// Whether the request starts with a verb that gives an order, as "lock the door" does.
bool is_imperative(std::string_view request);

// Whether the request tells us not to do something.
bool has_prohibition(std::string_view request);

}  // namespace needle
