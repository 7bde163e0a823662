#include "needle/guard/guard.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/grammar/validator.h"
#include "negation.h"
#include "numbers.h"
#include "overrules.h"

namespace needle {
namespace guard {
namespace {

constexpr std::string_view kGuardNames[] = {"off", "on", "strict"};
constexpr std::string_view kReasonCodes[] = {"invalid",        "negated",       "out_of_range",
                                             "number_changed", "overruled",     "low_confidence",
                                             "ungrounded",     "unnamed_option"};

std::optional<Objection> under_threshold(const Evidence& evidence, double threshold, Guard guard) {
  if (!evidence.confidence || *evidence.confidence >= threshold) return std::nullopt;
  return Objection{Reason::low_confidence, "",
                   fmt::format("the model has a confidence of {}: less than {}",
                               *evidence.confidence, threshold),
                   guard};
}

std::vector<std::string_view> inputs_of(const Evidence& evidence) {
  std::vector<std::string_view> inputs = evidence.earlier_requests;
  inputs.insert(inputs.end(), evidence.results.begin(), evidence.results.end());
  inputs.push_back(evidence.request);
  return inputs;
}

// Judges valid calls.
class Reviewer {
 public:
  Reviewer(std::span<const Call> calls, const Evidence& evidence)
      : calls_(calls),
        evidence_(evidence),
        request_(evidence.request),
        sources_(inputs_of(evidence), evidence.system),
        clauses_(request_, calls),
        numbers_(request_, sources_, clauses_, calls, evidence.reasoning) {}

  std::optional<Objection> objection_to(std::size_t call) const {
    if (is_negated(call)) return Objection{Reason::negated, "", "the request says not to do this"};
    if (auto objection = numbers_.objection_to(call)) return objection;
    if (auto objection = overruled(calls_[call])) return objection;
    // Whoever wrote the trigger wants the call, even if the model had to guess.
    if (std::ranges::count(evidence_.triggered, calls_[call].tool->name) != 0) return std::nullopt;
    if (evidence_.has_floor)
      if (auto objection = under_threshold(evidence_, kConfidenceFloor, Guard::on))
        return objection;
    return unsupported(calls_[call]);
  }

  Validation validation() const {
    Validation found;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      found.negation = found.negation || is_negated(i);
      for (const Argument& argument : calls_[i].arguments) {
        if (sources_.ground(argument)) continue;
        const std::string name = calls_[i].tool->name + "." + argument.path;
        if (std::ranges::count(found.ungrounded, name) == 0) found.ungrounded.push_back(name);
      }
    }
    return found;
  }

 private:
  bool is_negated(std::size_t call) const {
    return !calls_[call].tool->extracts && clauses_.forbid(call);
  }

  std::optional<Objection> overruled(const Call& call) const {
    for (const Overrule& overrule : evidence_.overrules) {
      const auto argument = std::ranges::find(call.arguments, overrule.value, &Argument::value);
      if (argument == call.arguments.end()) continue;
      if (auto objection = guard::objection_to(overrule, *argument, sources_)) return objection;
    }
    return std::nullopt;
  }

  std::optional<Objection> unsupported(const Call& call) const {
    for (const Argument& argument : call.arguments) {
      const bool is_unnamed = argument.is_listed && argument.is_required && argument.options > 1 &&
                              (argument.is_string() || argument.is_number()) &&
                              !sources_.mention(argument);
      if (!is_unnamed && sources_.ground(argument)) continue;
      return Objection{
          is_unnamed ? Reason::unnamed_option : Reason::ungrounded, argument.path,
          fmt::format("the request does not {} {:.60} for {}", is_unnamed ? "name" : "give",
                      argument.value->dump(), argument.path),
          Guard::strict};
    }
    return std::nullopt;
  }

  std::span<const Call> calls_;
  const Evidence& evidence_;
  Text request_;
  Sources sources_;
  Clauses clauses_;
  NumberCheck numbers_;
};

std::optional<Objection> breach_of_schema(const Json& call, std::span<const Tool> tools) {
  const std::optional<Violation> violation = validate_calls(Json::Array(1, call), tools);
  if (!violation) return std::nullopt;
  constexpr std::string_view kArguments = "/0/arguments/";
  std::string path = violation->pointer.starts_with(kArguments)
                         ? violation->pointer.substr(kArguments.size())
                         : "";
  std::ranges::replace(path, '/', '.');
  return Objection{Reason::invalid, path, violation->message, Guard::off};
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
    if (!withholds(i, guard)) kept.push_back(calls[i]);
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
    const std::optional<Objection>& objection = objections[i];
    if (!objection || !withholds(i, guard)) continue;
    const std::string& name = calls[i].at("name").as_string();
    reasons.emplace_back(Json::Object{
        {"name", name},
        {"reason", guard::kReasonCodes[static_cast<int>(objection->reason)]},
        {"argument", objection->argument.empty() ? Json() : Json(objection->argument)},
        {"message", fmt::format("{:.100} was withheld: {}", name, objection->message)}});
  }
  return reasons;
}

Json::Array Review::corrected(Guard /*guard*/) const { return {}; }

Review review_calls(const Json::Array& calls, std::span<const Tool> tools,
                    const Evidence& evidence) {
  Review review{calls};
  std::vector<guard::Call> valid;
  for (const Json& call : calls) {
    if (review.objections.emplace_back(guard::breach_of_schema(call, tools))) continue;
    valid.emplace_back(call, *std::ranges::find(tools, call.at("name").as_string(), &Tool::name));
  }
  if (valid.empty()) {
    review.validation.negation =
        !std::ranges::any_of(tools, &Tool::extracts) && has_prohibition(evidence.request);
    return review;
  }

  const guard::Reviewer reviewer(valid, evidence);
  review.validation = reviewer.validation();
  const auto too_unsure = guard::under_threshold(evidence, evidence.min_confidence, Guard::off);
  std::size_t next = 0;
  for (std::optional<Objection>& objection : review.objections) {
    if (objection) continue;
    objection = reviewer.objection_to(next++);
    if (too_unsure) objection = too_unsure;
  }
  return review;
}

bool takes_date(const Tool& tool) {
  const std::string text = tool.parameters.dump();
  return text.find("date\"") != text.npos || text.find("date-time\"") != text.npos;
}

bool has_prohibition(std::string_view request) {
  const guard::Text text(request);
  return guard::Clauses(text, {}).has_prohibition();
}

}  // namespace needle
