#include "rules/sequel.h"

#include <algorithm>

namespace needle::guard {
namespace {

std::string form_of(const Json& call) {
  return schema::canonical(
      Json::Object{{"name", call.at("name")}, {"arguments", call.at("arguments")}});
}

bool is_plural(const Word& word) { return word.text.ends_with('s') && !word.stem.ends_with('s'); }

// Whether the clause says to do what the call does. Naming the thing is not enough: "open my email"
// asks for none to be deleted.
bool has_action(const Request& request, const Clause& clause, const Call& call) {
  const Word& verb = request.words[clause.verb];
  const bool has_topic =
      verb.is(Sense::topic) && std::ranges::any_of(call.name, [&](const Word& word) {
        return word.value(Sense::topic) == verb.value(Sense::topic);
      });
  const auto is_verb_of_call = [&call](const Word& word) {
    return word.stem == call.name[0].stem || word.stem == call.description[0].stem;
  };
  const bool only_looks =
      verb.is(Sense::reads) || verb.is(Sense::may_read) || verb.is(Sense::inquiry);
  const bool is_named =
      clause.is_whole && !only_looks && (has_topic || call.name.has_stem(verb.stem));
  if (is_verb_of_call(verb) || is_named) return true;
  // The verb may come later: "I need to book it".
  for (std::size_t at = clause.first + 1; at < clause.end; ++at)
    if (request.words[at - 1].is(Sense::infinitive) && !request.carries(at) &&
        is_verb_of_call(request.words[at]))
      return true;
  if (only_looks && !verb.is(Sense::generic)) return false;

  const std::vector<Pole> poles = poles_of(call);
  const bool sets_a_level = std::ranges::any_of(call.arguments, &Argument::is_number);
  for (std::size_t at = clause.head; at < clause.end; ++at) {
    const std::optional<Pole> pole = pole_at(request, at);
    if (!pole || request.carries(at)) continue;
    if (std::ranges::count(poles, *pole) != 0 || (axis_of(*pole) == kLevel && sets_a_level))
      return true;
  }
  return false;
}

// A condition counts, so that check_order can say what is wrong with it.
bool may_ask_for(const Clause& clause, const Call& call) {
  if (clause.mood == Mood::asks || clause.mood == Mood::depends) return true;
  constexpr Mood kInforming[] = {Mood::tells, Mood::questions, Mood::recounts, Mood::supposes};
  return !call.acts() && std::ranges::count(kInforming, clause.mood) != 0;
}

}  // namespace

Sequel::Sequel(const Evidence& evidence, std::span<const Tool> tools, std::vector<Call> made)
    : evidence_(evidence),
      tools_(tools),
      request_(evidence.request, made, evidence.now),
      is_value_(request_.is_carried),
      is_named_(request_.words.size()),
      is_answered_(request_.clauses.size()),
      is_acted_on_(request_.clauses.size()) {
  for (const std::string_view result : evidence.results) results_.add(result);
  for (const Json& call : evidence.made) forms_.insert(form_of(call));
  for (Call& call : made) locate_values(request_, call);
  const std::vector<Scope> scopes = find_scopes(request_, made);
  for (std::size_t i = 0; i < made.size(); ++i) add(std::move(made[i]), scopes[i].clause);
}

void Sequel::add(Call call, const Clause* clause) {
  for (const Argument& argument : call.arguments) {
    // "Turn on the hall light and text Ben that I am in the hall" gives each call its own.
    const auto is_here = [clause](Span span) { return clause->contains(span.first); };
    const bool has_own = clause != nullptr && std::ranges::any_of(argument.given_at, is_here);
    for (const Span& span : argument.given_at)
      for (std::size_t at = span.first; at < span.end && (!has_own || is_here(span)); ++at)
        is_value_[at] = true;
  }
  if (clause != nullptr) {
    const std::size_t index = request_.clause_at[clause->first];
    is_answered_[index] = true;
    if (!call.reads()) is_acted_on_[index] = true;
    for (std::size_t at = clause->first; at < clause->end; ++at)
      if (names(at, call.name, call.description)) is_named_[at] = true;
  }
  made_.push_back(std::move(call));
}

// Whether the clause could ask for the call, and no other has done all that it asks. A call that
// reads leaves an order to act open, as listing the lights does "turn off the lights that are on".
bool Sequel::is_open(const Clause& clause, const Call& call) const {
  const std::size_t index = request_.clause_at[clause.first];
  if (!may_ask_for(clause, call)) return false;
  if (call.reads()) return true;
  const Word& verb = request_.words[clause.verb];
  const bool may_be_a_look =
      is_answered_[index] || (call.acts() && verb.is(Sense::reads) && !verb.is(Sense::generic));
  return !is_acted_on_[index] && (!may_be_a_look || has_action(request_, clause, call));
}

bool Sequel::is_free(Span span) const { return !is_value_[span.first]; }

// Whether the word is one by which people ask for the tool.
bool Sequel::names(std::size_t at, const Words& name, const Words& description) const {
  const Word& word = request_.words[at];
  if (!word.has_content() || word.is(Sense::generic) || request_.carries(at)) return false;
  const auto has_topic = [&](const Word& other) {
    return word.is(Sense::topic) && other.value(Sense::topic) == word.value(Sense::topic);
  };
  return name.has_stem(word.stem) || std::ranges::any_of(name, has_topic) ||
         (description[0].stem == word.stem && word.is(Sense::command));
}

// Whether it has a value that only a result gives, so that it could not have been made before.
bool Sequel::takes_a_result(const Call& call) const {
  return std::ranges::any_of(call.arguments, [this](const Argument& argument) {
    return (argument.is_string() || argument.is_number()) && argument.given_at.empty() &&
           results_.mention(argument);
  });
}

// "Turn off all the lights" asks for a call for each. They may differ only in what the request
// leaves open.
bool Sequel::is_one_of_many(const Call& call) const {
  const auto keeps_given_values = [&](const Call& other) {
    return other.tool != call.tool ||
           std::ranges::all_of(other.arguments, [&](const Argument& old) {
             const auto same = std::ranges::find(call.arguments, old.path, &Argument::path);
             const bool may_differ = old.given_at.empty() && (old.is_string() || old.is_number());
             return old.is_absent() || may_differ ||
                    (same != call.arguments.end() && !same->is_absent() &&
                     schema::canonical(*same->value) == schema::canonical(*old.value));
           });
  };
  const auto picks_one = [&](const Argument& argument) {
    return argument.is_required && (argument.is_string() || argument.is_number()) &&
           argument.given_at.empty() && (argument.is_listed || results_.mention(argument));
  };
  bool has_many = false;
  for (std::size_t at = 0; at < request_.words.size(); ++at)
    if (const Clause& clause = request_.clause_of(at); may_ask_for(clause, call) &&
                                                       has_action(request_, clause, call) &&
                                                       names(at, call.name, call.description))
      has_many = has_many || is_plural(request_.words[at]) ||
                 request_.words.precedes(Sense::universal, at);
  return has_many && std::ranges::any_of(call.arguments, picks_one) &&
         std::ranges::all_of(made_, keeps_given_values);
}

// The clause of a value that no call has had, as "and the hall" after a call for the kitchen. One
// that only adds to an earlier call, such as a timer's label, asks for no second timer.
const Clause* Sequel::clause_of_value(const Call& call) const {
  const auto earlier = std::ranges::find(made_, call.tool, &Call::tool);
  const auto only_adds = [&](const Argument& argument) {
    if (earlier == made_.end() || argument.is_required) return false;
    const auto same = std::ranges::find(earlier->arguments, argument.path, &Argument::path);
    return same == earlier->arguments.end() || same->is_absent();
  };
  const bool is_wanted =
      earlier != made_.end() || !request_.is_english || names_in({0, request_.words.size()}, call);
  for (const Argument& argument : call.arguments)
    for (const Span& span : argument.given_at) {
      const Clause& clause = request_.clause_of(span.first);
      if (!is_free(span) || only_adds(argument) || !is_open(clause, call)) continue;
      if (!call.acts() && is_wanted) return &clause;
      if (!call.acts()) continue;
      if (is_answered_[request_.clause_at[span.first]]) return &clause;  // only by a look
      // An order in words that we do not know may be for this tool, unless it names another.
      const bool is_order = clause.is_whole || (argument.is_required && argument.unit != nullptr);
      if (is_order ? names_in(clause, call) || !names_a_tool(clause) : is_wanted) return &clause;
    }
  return nullptr;
}

bool Sequel::names_in(Span span, const Call& call) const {
  for (std::size_t at = span.first; at < span.end; ++at)
    if (!is_value_[at] && names(at, call.name, call.description)) return true;
  return false;
}

bool Sequel::names_a_tool(Span span) const {
  for (const Tool& tool : tools_) {
    const Words name = Words::of_name(tool.name);
    const Words verb(std::string_view(tool.description).substr(0, tool.description.find(' ')));
    for (std::size_t at = span.first; at < span.end; ++at)
      if (!is_value_[at] && names(at, name, verb)) return true;
  }
  return false;
}

// The clause of a word that names the call's tool. One clause may need two tools in a chain: "text
// Ben the weather", or "make a list with milk on it", where adding needs the new list's id.
const Clause* Sequel::clause_of_action(const Call& call) const {
  const auto is_left = [&](const Argument& argument) {
    return std::ranges::any_of(argument.given_at, [this](Span span) { return is_free(span); });
  };
  const bool goes_on =
      takes_a_result(call) && std::ranges::any_of(call.arguments, is_left) &&
      std::ranges::none_of(made_, [&](const Call& other) { return other.tool == call.tool; });
  for (std::size_t at = 0; at < request_.words.size(); ++at) {
    if (is_value_[at] || !names(at, call.name, call.description)) continue;
    const Clause& clause = request_.clause_of(at);
    if (is_open(clause, call) && !(call.reads() && is_named_[at])) return &clause;
    if (goes_on && clause.mood == Mood::asks && is_acted_on_[request_.clause_at[at]])
      return &clause;
  }
  return nullptr;
}

// "Text Anna the forecast" gives the message to a result to write, but not whom it goes to.
bool Sequel::passes_over_addressee(const Call& call, const Clause& clause) const {
  const auto is_ungiven_addressee = [](const Argument& argument) {
    return argument.is_free_text() && argument.given_at.empty() &&
           argument.key.has(Sense::target_key);
  };
  if (call.reads() || std::ranges::none_of(call.arguments, is_ungiven_addressee)) return false;
  for (std::size_t at = clause.verb + 1; at < clause.end; ++at) {
    const Word& word = request_.words[at];
    const auto has_it = [at](const Argument& argument) {
      return std::ranges::any_of(argument.given_at, [at](Span span) { return span.contains(at); });
    };
    // A name that an earlier call looked up may come back as a number or an address.
    if ((at == clause.verb + 1 || request_.words[at - 1].is(Sense::target)) && word.has_content() &&
        !is_value_[at] && !names(at, call.name, call.description) &&
        std::ranges::none_of(call.arguments, has_it))
      return true;
  }
  return false;
}

// Whether a tool that has had no call has more of its name in the clause: "delete the email" is
// for delete_email, and not for delete_file.
bool Sequel::fits_another_better(const Call& call, const Clause& clause) const {
  const auto shared = [&](const Words& name) {
    std::set<std::string_view> stems;
    for (std::size_t at = clause.first; at < clause.end; ++at)
      if (!request_.carries(at) && request_.words[at].has_content() &&
          name.has_stem(request_.words[at].stem))
        stems.insert(request_.words[at].stem);
    return stems.size();
  };
  const std::size_t own = shared(call.name);
  return call.acts() && takes_a_result(call) && std::ranges::any_of(tools_, [&](const Tool& tool) {
           const Words name = Words::of_name(tool.name);
           return std::ranges::count(made_, &tool, &Call::tool) == 0 &&
                  name.has_stem(request_.words[clause.verb].stem) && shared(name) > own;
         });
}

Finding Sequel::admit(const Json& json) {
  Call call(json, *std::ranges::find(tools_, json.at("name").as_string(), &Tool::name));
  if (call.tool->extracts) return std::nullopt;
  if (!forms_.insert(form_of(json)).second)
    return Objection{Reason::repeated, "", "it was made already for this request", Guard::off};
  locate_values(request_, call);
  const Clause* clause = clause_of_action(call);
  if (clause == nullptr) clause = clause_of_value(call);
  // Frameworks that demand a call at every step end with a tool such as final_answer.
  const bool is_demanded = evidence_.demands_a_call && (!call.acts() || tools_.size() == 1);
  if (clause == nullptr && !is_one_of_many(call) && !is_demanded)
    return Objection{Reason::unasked, "", "no part of the request is left for it to serve"};
  if (clause != nullptr && fits_another_better(call, *clause))
    return Objection{Reason::unasked, "", "the request asks for another tool"};
  if (clause != nullptr && passes_over_addressee(call, *clause))
    return Objection{Reason::unasked, "", "the request names someone else"};
  add(std::move(call), clause);
  return std::nullopt;
}

bool Sequel::lacks_a_call(const Clause& clause) const {
  const std::size_t index = request_.clause_at[clause.first];
  if (clause.mood != Mood::asks && clause.mood != Mood::questions) return false;
  // Looking something up does not carry out "text Ben the weather" or "turn off the lights".
  if (is_answered_[index]) {
    const Word& verb = request_.words[clause.verb];
    if (is_acted_on_[index] || !clause.is_whole || clause.mood != Mood::asks ||
        is_named_[clause.verb] || verb.is(Sense::reads) || verb.is(Sense::may_read) ||
        verb.is(Sense::inquiry))
      return false;
    return verb.is(Sense::undoes) || names_a_tool({clause.verb, clause.verb + 1}) ||
           (verb.is(Sense::switching) && pole_at(request_, clause.verb + 1));
  }
  // "And dim it to 30" has had its call, if that took the 30.
  for (std::size_t at = clause.first; at < clause.end; ++at)
    if (is_value_[at]) return false;
  return (clause.is_whole || request_.words[clause.first].is(Sense::coordinator) ||
          request_.words[clause.first - 1].is(Sense::coordinator)) &&
         names_a_tool(clause);
}

std::string Sequel::open_order() const {
  for (const Clause& clause : request_.clauses)
    if (lacks_a_call(clause)) return request_.words.text({clause.head, clause.end});
  return "";
}

}  // namespace needle::guard
