#include "needle/guard/guard.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/grammar/validator.h"
#include "rules/sequel.h"

namespace needle {
namespace guard {
namespace {

constexpr std::string_view kGuardNames[] = {"off", "on", "strict"};
constexpr std::string_view kReasonCodes[] = {
    "invalid",        "request_too_long", "negated",        "taken_back", "not_an_order",
    "opposite",       "unrelated",        "missing_value",  "left_over",  "out_of_range",
    "number_changed", "overruled",        "low_confidence", "ungrounded", "unnamed_option",
    "repeated",       "unasked"};

Finding under_threshold(const Evidence& evidence, double threshold, Guard guard) {
  if (!evidence.confidence || *evidence.confidence >= threshold) return std::nullopt;
  return Objection{Reason::low_confidence, "",
                   fmt::format("the model has a confidence of {}: less than {}",
                               *evidence.confidence, threshold),
                   guard};
}

Finding breach_of_schema(const Json& call, std::span<const Tool> tools) {
  const std::optional<Violation> violation = validate_calls(Json::Array(1, call), tools);
  if (!violation) return std::nullopt;
  constexpr std::string_view kArguments = "/0/arguments/";
  std::string path = violation->pointer.starts_with(kArguments)
                         ? violation->pointer.substr(kArguments.size())
                         : "";
  std::ranges::replace(path, '/', '.');
  return Objection{Reason::invalid, path, violation->message, Guard::off};
}

// A copy of `part` of a call, with the changes that lie inside it.
Json with_changes(const Json& part, std::span<const Change> changes) {
  Json copy = part;
  if (part.is_array())
    for (std::size_t i = 0; i < part.as_array().size(); ++i)
      copy.as_array()[i] = with_changes(part.as_array()[i], changes);
  if (part.is_object())
    for (std::size_t i = 0; i < part.as_object().size(); ++i)
      copy.as_object()[i].value = with_changes(part.as_object()[i].value, changes);
  for (const auto& [argument, value, why] : changes) {
    if (argument->value == &part && value) return *value;
    if (argument->holder != &part || !part.is_object()) continue;
    if (value)
      copy.set(argument->name, *value);
    else
      std::erase_if(copy.as_object(), [name = argument->name](const Json::Member& member) {
        return member.key == name;
      });
  }
  return copy;
}

// Judges the valid calls of one answer.
class Reviewer {
 public:
  Reviewer(std::vector<Call> calls, const Evidence& evidence)
      : calls_(std::move(calls)),
        request_(evidence.request, calls_, evidence.now),
        context_{evidence, request_, calls_} {
    read_sources(evidence);
    for (Call& call : calls_) locate_values(request_, call);
    context_.scopes = find_scopes(request_, calls_);
    mark_what_is_taken();
    for (std::size_t i = 0; i < calls_.size(); ++i) trials_.emplace_back(context_, i);
  }

  // Every call has its values settled before any is asked what it leaves over, as they share words.
  std::vector<Verdict> verdicts() {
    std::vector<Verdict> verdicts;
    for (Trial& trial : trials_) verdicts.push_back({first_objection(trial)});
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      Finding& objection = verdicts[i].objection;
      if (!objection) objection = unless_waived(trials_[i], check_leftovers(trials_[i]));
      if (!objection) objection = check_floor(trials_[i]);
      if (!objection) objection = apply_changes(trials_[i], verdicts, verdicts[i]);
      if (!objection) objection = check_strictly(trials_[i]);
      verdicts[i].validation = validation_of(trials_[i]);
    }
    return verdicts;
  }

 private:
  void read_sources(const Evidence& evidence) {
    context_.said.add(evidence.request);
    context_.facts.add_system(evidence.system);
    for (const std::string_view result : evidence.results) context_.facts.add(result);
    for (const std::string_view request : evidence.earlier_requests) context_.earlier.add(request);
    for (const Quantity& quantity : context_.reasoning.quantities)
      context_.reasoned.emplace(quantity.readings[0], quantity.first);
  }

  void mark_what_is_taken() {
    context_.is_taken = request_.is_carried;
    for (const Call& call : calls_)
      for (const Argument& argument : call.arguments)
        for (const Span& span : argument.given_at)
          for (std::size_t i = span.first; i < span.end; ++i) context_.is_taken[i] = true;
    context_.is_answered.resize(request_.clauses.size());
    for (const Scope& scope : context_.scopes)
      if (scope.clause != nullptr)
        context_.is_answered[request_.clause_at[scope.clause->first]] = true;
  }

  // A call that the caller demands is withheld for what speaks against it, and not for want of
  // support.
  static Finding unless_waived(const Trial& trial, Finding objection) {
    constexpr Reason kWantOfSupport[] = {Reason::not_an_order, Reason::unrelated,
                                         Reason::missing_value, Reason::left_over};
    if (objection && trial.context.evidence.demands_a_call &&
        std::ranges::count(kWantOfSupport, objection->reason) != 0)
      objection.reset();
    return objection;
  }

  static Finding first_objection(Trial& trial) {
    if (trial.context.evidence.request_was_cut)
      return Objection{Reason::request_too_long, "",
                       "the request is longer than the model can see at once"};
    if (Finding objection = unless_waived(trial, check_order(trial))) return objection;
    if (Finding objection = unless_waived(trial, check_action(trial))) return objection;
    Finding objection = unless_waived(trial, check_values(trial));
    if (objection && objection->reason != Reason::missing_value) return objection;
    // That the grammar forced a value says more than that the request lacks one.
    Finding forced = check_overrules(trial);
    if (forced && objection) forced->question = objection->question;
    return forced ? forced : objection;
  }

  // A number that cannot be had comes first, since no answer to a question would mend it.
  static Finding check_values(Trial& trial) {
    Finding first = check_moments(trial);
    for (const Argument& argument : trial.call.arguments) {
      Finding objection = check_number(trial, argument);
      if (objection && objection->reason != Reason::missing_value) return objection;
      if (!objection) objection = check_option(trial, argument);
      if (!objection) objection = check_string(trial, argument);
      if (!first) first = std::move(objection);
    }
    return first;
  }

  static Finding check_floor(const Trial& trial) {
    const Evidence& evidence = trial.context.evidence;
    if (!evidence.has_floor || trial.is_triggered()) return std::nullopt;
    return under_threshold(evidence, kConfidenceFloor, Guard::on);
  }

  // The corrected call must be valid as a whole, and no repeat of another.
  Finding apply_changes(const Trial& trial, std::span<const Verdict> all, Verdict& verdict) const {
    if (trial.changes.empty()) return std::nullopt;
    Json call = with_changes(*trial.call.json, trial.changes);
    const std::string form = schema::canonical(call);
    const auto has_form = [&](const Json& other) { return schema::canonical(other) == form; };
    if (breach_of_schema(call, {trial.call.tool, 1}) ||
        std::ranges::any_of(all, has_form, &Verdict::corrected) ||
        std::ranges::any_of(calls_, [&](const Call& other) { return has_form(*other.json); }))
      return trial.missing(*trial.changes[0].argument);
    verdict.corrected = std::move(call);
    for (const auto& [argument, value, why] : trial.changes)
      verdict.corrections.push_back(
          {argument->path, argument->value != nullptr ? *argument->value : Json(), value, why});
    return std::nullopt;
  }

  static bool is_mentioned(const Trial& trial, const Argument& argument) {
    return trial.context.said.mention(argument) || trial.was_told(argument);
  }

  static bool is_grounded(const Trial& trial, const Argument& argument) {
    return !needs_grounding(argument) || is_mentioned(trial, argument) ||
           (!argument.is_free_text() && !argument.given_at.empty());
  }

  static Validation validation_of(const Trial& trial) {
    Validation found{.negation = is_forbidden(trial)};
    for (const Argument& argument : trial.call.arguments)
      if (!is_grounded(trial, argument)) found.ungrounded.push_back(argument.path);
    return found;
  }

  static Finding check_strictly(const Trial& trial) {
    if (trial.is_triggered()) return std::nullopt;
    for (const Argument& argument : trial.call.arguments) {
      if (trial.change_of(argument) != nullptr) continue;
      const bool is_unnamed = argument.is_listed && argument.is_required &&
                              argument.options.size() > 1 &&
                              (argument.is_string() || argument.is_number()) &&
                              !is_mentioned(trial, argument) && argument.given_at.empty();
      if (!is_unnamed && is_grounded(trial, argument)) continue;
      return Objection{
          is_unnamed ? Reason::unnamed_option : Reason::ungrounded, argument.path,
          fmt::format("the request does not {} {:.60} for {}", is_unnamed ? "name" : "give",
                      argument.value->dump(), argument.path),
          Guard::strict};
    }
    return std::nullopt;
  }

  std::vector<Call> calls_;
  Request request_;
  Context context_;
  std::vector<Trial> trials_;
};

Call call_of(const Json& call, std::span<const Tool> tools) {
  return {call, *std::ranges::find(tools, call.at("name").as_string(), &Tool::name)};
}

std::vector<Call> calls_made(const Evidence& evidence, std::span<const Tool> tools) {
  // More than any request asks for, and it bounds the work for a history that a client made up.
  constexpr std::size_t kMostMade = 64;
  std::vector<Call> made;
  for (const Json& call : evidence.made)
    if (made.size() < kMostMade && !breach_of_schema(call, tools))
      made.push_back(call_of(call, tools));
  return made;
}

// That a call is surplus comes before any other objection, which would take it for an order gone
// wrong. A corrected call is judged as it would be delivered.
void review_sequel(Review& review, std::span<const Tool> tools, const Evidence& evidence) {
  Sequel sequel(evidence, tools, calls_made(evidence, tools));
  for (std::size_t i = 0; i < review.calls.size(); ++i) {
    Verdict& verdict = review.verdicts[i];
    if (verdict.objection && verdict.objection->reason == Reason::invalid) continue;
    if (Finding objection =
            sequel.admit(verdict.corrections.empty() ? review.calls[i] : verdict.corrected))
      verdict.objection = std::move(objection);
  }
  review.open_order = sequel.open_order();
}

}  // namespace
}  // namespace guard

std::string_view to_string(Guard guard) { return guard::kGuardNames[static_cast<int>(guard)]; }

Guard guard_named(std::string_view name) {
  for (const Guard guard : {Guard::off, Guard::on, Guard::strict})
    if (name == to_string(guard)) return guard;
  fail("found '{:.60}'; expected off, on or strict", name);
}

Json Validation::json() const {
  return Json::Object{{"ungrounded", ungrounded}, {"negation", negation}};
}

Json::Array Review::delivered(Guard guard) const {
  Json::Array kept;
  for (std::size_t i = 0; i < calls.size(); ++i)
    if (!withholds(i, guard))
      kept.push_back(guard == Guard::off || verdicts[i].corrections.empty()
                         ? calls[i]
                         : verdicts[i].corrected);
  return kept;
}

Json::Array Review::suppressed(Guard guard) const {
  Json::Array held;
  for (std::size_t i = 0; i < calls.size(); ++i)
    if (withholds(i, guard)) held.push_back(calls[i]);
  return held;
}

Json::Array Review::withheld(Guard guard) const {
  Json::Array reasons;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::optional<Objection>& objection = objection_to(i);
    if (!objection || !withholds(i, guard)) continue;
    const std::string& name = calls[i].at("name").as_string();
    reasons.emplace_back(Json::Object{
        {"name", name},
        {"reason", guard::kReasonCodes[static_cast<int>(objection->reason)]},
        {"argument", objection->argument.empty() ? Json() : Json(objection->argument)},
        {"message", fmt::format("{:.100} was withheld: {}", name, objection->message)}});
    if (!objection->question.empty()) reasons.back().set("question", objection->question);
  }
  return reasons;
}

Json::Array Review::corrected(Guard guard) const {
  Json::Array list;
  std::size_t place = 0;  // among the calls that are delivered
  for (std::size_t i = 0; i < calls.size() && guard != Guard::off; ++i) {
    if (withholds(i, guard)) continue;
    for (const Correction& each : verdicts[i].corrections)
      list.emplace_back(Json::Object{{"call", place},
                                     {"name", calls[i].at("name")},
                                     {"argument", each.argument},
                                     {"from", each.from},
                                     {"to", each.to},
                                     {"why", each.why}});
    ++place;
  }
  return list;
}

Validation Review::validation(Guard guard) const {
  Validation all{.negation = has_bare_prohibition};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Verdict& verdict = verdicts[i];
    const bool is_corrected = guard != Guard::off && !withholds(i, guard);
    all.negation = all.negation || verdict.validation.negation;
    for (const std::string& path : verdict.validation.ungrounded) {
      if (is_corrected && std::ranges::count(verdict.corrections, path, &Correction::argument) != 0)
        continue;
      const std::string name = calls[i].at("name").as_string() + "." + path;
      if (std::ranges::count(all.ungrounded, name) == 0) all.ungrounded.push_back(name);
    }
  }
  return all;
}

Review review_calls(const Json::Array& calls, std::span<const Tool> tools,
                    const Evidence& evidence) {
  Review review{calls};
  // The calls that were made already have their share of the request's words.
  std::vector<guard::Call> valid = guard::calls_made(evidence, tools);
  const std::size_t made = valid.size();
  for (const Json& call : calls) {
    review.verdicts.push_back({guard::breach_of_schema(call, tools)});
    if (!review.verdicts.back().objection) valid.push_back(guard::call_of(call, tools));
  }
  if (valid.size() == made) {
    review.has_bare_prohibition =
        !std::ranges::any_of(tools, &Tool::extracts) && has_prohibition(evidence.request);
  } else {
    std::vector<Verdict> verdicts = guard::Reviewer(std::move(valid), evidence).verdicts();
    review.too_unsure = guard::under_threshold(evidence, evidence.min_confidence, Guard::off);
    std::size_t next = made;
    for (Verdict& verdict : review.verdicts)
      if (!verdict.objection) verdict = std::move(verdicts[next++]);
  }
  if (evidence.follows_results) guard::review_sequel(review, tools, evidence);
  return review;
}

bool is_imperative(std::string_view request) {
  const guard::Words words(request);
  return words[0].is(guard::Sense::command) || words[0].is(guard::Sense::acts) ||
         words[0].is(guard::Sense::may_act);
}

bool has_prohibition(std::string_view request) {
  return guard::Request(request, {}).has(guard::Mood::forbids);
}

}  // namespace needle
