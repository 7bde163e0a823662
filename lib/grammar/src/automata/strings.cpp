#include "automata/strings.h"

#include <map>

#include "automata/dfa.h"
#include "heap_bytes.h"

namespace needle::grammar {
namespace {

std::size_t size_of(CharRange chars) {
  const bool spans_surrogates = chars.first < 0xD800 && chars.last > 0xDFFF;
  return chars.last - chars.first + 1 - (spans_surrogates ? 0x800 : 0);
}

bool has_every_edge(const Dfa& dfa, StateId state) {
  std::size_t covered = 0;
  for (const Dfa::Edge& edge : dfa.edges(state)) covered += size_of(edge.chars);
  return covered == size_of(schema::kEveryChar);
}

}  // namespace

Strings::Strings(std::vector<Literal> literals)
    : dfa_(std::make_shared<const Dfa>(trie_of(std::move(literals)))) {
  count_endings();
}

// In a trie, every edge leads to a later state.
void Strings::count_endings() {
  endings_.resize(dfa_->size());
  for (StateId state = dfa_->size(); state-- > 0;) {
    endings_[state] = dfa_->label(state) != kNone ? 1 : 0;
    for (const StateId target : dfa_->targets(state)) endings_[state] += endings_[target];
  }
}

std::optional<Strings> Strings::make(std::shared_ptr<const Dfa> dfa, Counts lengths,
                                     Budget budget) {
  Strings strings;
  strings.dfa_ = std::move(dfa);
  strings.lengths_ = lengths;
  if (!strings.tabulate_excess(budget)) return std::nullopt;
  strings.find_states_that_take_anything();
  return strings;
}

bool Strings::tabulate_excess(Budget budget) {
  StateTable rows;
  excess_ = {dfa_->distances(any_label)};
  rows.number_of(excess_[0]);
  while (excess_.size() <= lengths_.least) {
    if (!budget.spend(dfa_->size() + dfa_->transition_count())) return false;
    std::vector<std::uint32_t> row(dfa_->size(), kNone);
    for (StateId state = 0; state < dfa_->size(); ++state)
      for (const StateId target : dfa_->targets(state))
        row[state] = std::min(row[state], excess_.back()[target]);
    cycle_start_ = rows.number_of(row);
    if (cycle_start_ < excess_.size()) break;
    excess_.push_back(std::move(row));
  }
  return true;
}

void Strings::find_states_that_take_anything() {
  std::vector<StateId> refusing;
  std::map<Dfa::Row, bool> is_total;  // whether a row has an edge for every character
  for (StateId state = 0; state < dfa_->size(); ++state) {
    const auto [entry, is_new] = is_total.try_emplace(dfa_->row(state));
    if (is_new) entry->second = has_every_edge(*dfa_, state);
    takes_anything_.push_back(entry->second);
    if (!takes_anything_.back()) refusing.push_back(state);
  }
  if (refusing.empty() || refusing.size() == dfa_->size()) return;
  const auto sources = dfa_->predecessors();
  for (std::size_t i = 0; i < refusing.size(); ++i) {
    for (const StateId source : sources[refusing[i]]) {
      if (takes_anything_[source]) refusing.push_back(source);
      takes_anything_[source] = false;
    }
  }
}

std::optional<Strings> Strings::restricted(const std::function<bool(Label)>& keep,
                                           Budget budget) const {
  auto dfa = std::make_shared<const Dfa>(dfa_->trimmed(keep));
  if (!is_literal()) return make(std::move(dfa), lengths_, budget);
  Strings literals;
  literals.dfa_ = std::move(dfa);
  literals.count_endings();
  return literals;
}

std::size_t Strings::table_bytes() const {
  std::size_t total = heap_bytes(excess_) + heap_bytes(takes_anything_) + heap_bytes(endings_);
  for (const std::vector<std::uint32_t>& row : excess_) total += heap_bytes(row);
  return total;
}

std::size_t Strings::count(std::size_t enough) const {
  // A language that is still going after this many steps has more strings than can be written.
  Budget budget{10'000'000};
  std::map<StateId, double> prefixes;  // of one length, that can be finished
  if (!is_empty()) prefixes[0] = 1;
  double whole = 0;
  for (std::size_t length = 0; !prefixes.empty(); ++length) {
    std::map<StateId, double> longer;
    double open = 0;
    for (const auto& [state, number] : prefixes) {
      if (can_end({state, length})) whole += number;
      for (const Dfa::Edge& edge : dfa_->edges(state)) {
        const StateId target = dfa_->targets(state)[edge.branch];
        if (!can_finish({target, length + 1})) continue;
        const double ways = number * static_cast<double>(size_of(edge.chars));
        longer[target] += ways;
        open += ways;
      }
    }
    if (whole + open >= static_cast<double>(enough) || !budget.spend(8 * prefixes.size()))
      return enough;
    prefixes = std::move(longer);
  }
  return static_cast<std::size_t>(whole);
}

bool Strings::only_length_matters(StateId state) const {
  return !is_literal() && takes_anything_[state] && dfa_->label(state) != kNone &&
         dfa_->edges(state).size() == 1 && dfa_->targets(state)[0] == state;
}

bool Strings::can_finish(Place at, Seen::Run taken) const {
  if (!can_finish(at)) return false;
  if (taken.empty() || is_unbounded(at.state)) return true;
  return (can_end(at) && !taken.has_prefix_itself(at.length)) ||
         can_continue(at, schema::kEveryChar, taken, false);
}

// A depth-first search along the strings in `taken`. It succeeds on reaching a prefix that none of
// them has, or one that more literals share than are taken.
bool Strings::can_continue(Place at, CharRange chars, Seen::Run taken, bool shortest) const {
  std::vector<std::pair<Place, Seen::Run>> open;
  shortest = shortest && !is_literal();
  for (;; chars = schema::kEveryChar, shortest = false) {
    for (const Dfa::Edge& edge : dfa_->edges_from(at.state, chars.first)) {
      if (edge.chars.first > chars.last) break;
      const Place next{dfa_->targets(at.state)[edge.branch], at.length + 1};
      if (!can_finish(next)) continue;
      if (shortest && excess(next) + (at.length >= lengths_.least ? 1 : 0) > excess(at)) continue;
      const CharRange shared = edge.chars.overlap(chars);
      for (char32_t c = shared.first; c <= shared.last; ++c) {
        if (schema::is_surrogate(c)) continue;
        const Seen::Run rest = taken.narrowed(at.length, c);
        if (rest.empty() || (can_end(next) && !rest.has_prefix_itself(next.length))) return true;
        if (is_literal() && endings_[next.state] > rest.size()) return true;
        open.emplace_back(next, rest);
      }
    }
    if (open.empty()) return false;
    std::tie(at, taken) = open.back();
    open.pop_back();
  }
}

}  // namespace needle::grammar
