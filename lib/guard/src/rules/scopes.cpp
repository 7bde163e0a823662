// Finds the clause that each call answers, by what the two have in common.
#include <algorithm>
#include <bit>
#include <cstdint>

#include "rules/rules.h"

namespace needle::guard {
namespace {

// What a clause has in common with a call, as sets of bits. Past 32 of a kind, bits are shared.
struct Overlap {
  std::uint32_t names = 0;   // by word of the tool's name
  std::uint32_t values = 0;  // by argument
  bool has_text = false;     // one of them is a free string, which few clauses share
  bool has_topic = false;
  bool has_kind = false;  // it gives a duration or a time, and the call has one, if not the same
  bool agrees = false;    // both say on, or both off
  bool disagrees = false;

  // A value says most, as the other words are often those of several calls.
  int weight() const {
    return 3 * (std::popcount(values) + has_text) + std::popcount(names) + agrees + has_topic +
           has_kind;
  }
  bool adds_to(const Overlap& other) const {
    return (names & ~other.names) != 0 || (values & ~other.values) != 0 ||
           (agrees && !other.agrees);
  }
};

std::uint32_t bit(std::size_t index) { return std::uint32_t{1} << index % 32; }

std::vector<Overlap> overlaps_of(const Request& request, const Call& call) {
  std::vector<Overlap> overlaps(request.clauses.size());
  for (std::size_t i = 0; i < call.arguments.size(); ++i)
    for (const Span& span : call.arguments[i].given_at) {
      Overlap& overlap = overlaps[request.clause_at[span.first]];
      overlap.values |= bit(i);
      overlap.has_text = overlap.has_text || call.arguments[i].is_free_text();
    }

  for (const Argument& argument : call.arguments) {
    for (const Quantity& quantity : request.quantities)
      if (argument.is_number() && argument.unit != nullptr && quantity.unit != nullptr &&
          quantity.unit->dimension == argument.unit->dimension)
        overlaps[request.clause_at[quantity.first]].has_kind = true;
    for (const TimeOfDay& time : request.times)
      if (argument.moment.minute && time.certainty > TimeOfDay::Certainty::possible)
        overlaps[request.clause_at[time.first]].has_kind = true;
  }

  const std::vector<Pole> poles = poles_of(call);
  for (std::size_t at = 0; at < request.words.size(); ++at) {
    const Word& word = request.words[at];
    Overlap& overlap = overlaps[request.clause_at[at]];
    for (std::size_t i = 0; i < call.name.size(); ++i) {
      if (call.name[i].stem == word.stem && !word.is(Sense::generic) && word.has_content())
        overlap.names |= bit(i);
      if (word.is(Sense::topic) && call.name[i].value(Sense::topic) == word.value(Sense::topic))
        overlap.has_topic = true;
    }
    if (const std::optional<Pole> pole = pole_at(request, at)) {
      overlap.agrees = overlap.agrees || std::ranges::count(poles, *pole) != 0;
      overlap.disagrees = overlap.disagrees || std::ranges::count(poles, opposite_of(*pole)) != 0;
    }
  }
  return overlaps;
}

class ScopeFinder {
 public:
  ScopeFinder(const Request& request, std::span<const Call> calls)
      : request_(request), clauses_(request.clauses), calls_(calls), heaviest_(clauses_.size()) {
    // Overlaps are made twice, so that only one call's are held at a time.
    for (const Call& call : calls) {
      overlaps_ = overlaps_of(request, call);
      for (std::size_t i = 0; i < clauses_.size(); ++i)
        heaviest_[i] = std::max(heaviest_[i], overlaps_[i].weight());
    }
  }

  Scope find(const Call& call) {
    if (clauses_.empty()) return {};
    if (calls_.size() > 1) overlaps_ = overlaps_of(request_, call);
    for (std::size_t i = 0; i < clauses_.size(); ++i)
      if (bars(i, call) && !is_asked_besides(i))
        return {&clauses_[i], clauses_[i].mood == Mood::excepts ? Mood::excepts : Mood::forbids};

    std::size_t best = 0;
    for (std::size_t i = 1; i < clauses_.size(); ++i)
      if (rank(i) > rank(best)) best = i;
    if (clauses_[best].mood != Mood::asks)
      if (const std::optional<std::size_t> order = is_asked_besides(best)) best = *order;
    const Mood mood = clauses_[best].mood;
    // "Don't unlock it" gives no order to lock it. "Don't ring" may give one to cancel the alarm.
    const bool is_undoing = mood == Mood::forbids && call.name.has(Sense::undoes);
    return {&clauses_[best], is_undoing || mood == Mood::excepts ? Mood::declines : mood};
  }

 private:
  // Among equals, an order comes first, and then one that no other call fits better.
  std::tuple<int, bool, bool, bool> rank(std::size_t i) const {
    const int weight = overlaps_[i].weight();
    return {weight, clauses_[i].mood == Mood::asks && clauses_[i].is_whole,
            clauses_[i].mood != Mood::tells && clauses_[i].is_whole, weight == heaviest_[i]};
  }

  // Whether the clause says not to do what the call does.
  bool bars(std::size_t i, const Call& call) const {
    const Clause& clause = clauses_[i];
    const Overlap& shared = overlaps_[i];
    if (clause.mood == Mood::excepts) return shared.values != 0;
    if ((clause.mood != Mood::forbids && clause.mood != Mood::declines) || shared.disagrees)
      return false;
    const Word& verb = request_.words[clause.verb];
    if (verb.is(Sense::keeping) || request_.words.has(Sense::excess, {clause.verb, clause.end}))
      return clause.mood == Mood::forbids || shared.agrees;
    const auto nouns = std::ranges::count_if(
        call.name, [](const Word& word) { return !word.is(Sense::generic) && word.has_content(); });
    const bool is_generic = verb.is(Sense::generic);
    // "I don't need a timer" declines one, where "I don't need the timer" may ask to cancel it.
    const bool has_action =
        (!is_generic && call.name.has_stem(verb.stem)) ||
        (nouns > 0 && std::popcount(shared.names) == nouns &&
         (clause.mood == Mood::forbids || is_generic || verb.is(Sense::article) || shared.agrees));
    return has_action || (clause.mood == Mood::forbids &&
                          (shared.agrees || (!call.name.has(Sense::undoes) &&
                                             (shared.values != 0 || shared.has_topic))));
  }

  // An order that gives the call something which clause `other` does not, or that points back to it
  // as "turn it off" does. No other call may fit that order better.
  std::optional<std::size_t> is_asked_besides(std::size_t other) const {
    const Mood mood = clauses_[other].mood;
    if (mood == Mood::excepts) return std::nullopt;
    const bool may_point = mood != Mood::forbids && mood != Mood::declines;
    std::optional<std::size_t> found;
    for (const std::size_t i : orders_) {
      const Clause& clause = clauses_[i];
      const bool points =
          may_point && i > other && clause.is_whole && request_.words.has(Sense::pronoun, clause);
      const bool adds = overlaps_[i].adds_to(overlaps_[other]) &&
                        (mood != Mood::taken_back || clause.is_whole) &&
                        (mood != Mood::taken_back || overlaps_[i].values != 0 ||
                         overlaps_[other].values == 0 || points);
      if ((points || adds) && overlaps_[i].weight() == heaviest_[i] &&
          (!found || rank(i) > rank(*found)))
        found = i;
    }
    return found;
  }

  std::vector<std::size_t> all_orders() const {
    std::vector<std::size_t> orders;
    for (std::size_t i = 0; i < clauses_.size(); ++i)
      if (clauses_[i].mood == Mood::asks) orders.push_back(i);
    // More than anyone says in one breath, and it keeps the time linear.
    constexpr std::size_t kMostOrders = 64;
    orders.resize(std::min(orders.size(), kMostOrders));
    return orders;
  }

  const Request& request_;
  std::span<const Clause> clauses_;
  std::span<const Call> calls_;
  std::vector<int> heaviest_;  // by clause: the most that any call has in common with it
  std::vector<std::size_t> orders_ = all_orders();
  std::vector<Overlap> overlaps_;  // by clause, for the call in hand
};

}  // namespace

std::vector<Scope> find_scopes(const Request& request, std::span<const Call> calls) {
  ScopeFinder finder(request, calls);
  std::vector<Scope> scopes;
  for (const Call& call : calls) scopes.push_back(finder.find(call));
  return scopes;
}

}  // namespace needle::guard
