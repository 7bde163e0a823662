#include "automata/dfa.h"

#include "automata/state_table.h"
#include "heap_bytes.h"
#include "needle/formats/text/unicode.h"

namespace needle::grammar {

void Dfa::add_state(Label label) {
  labels_.push_back(label);
  starts_.push_back(starts_.back());
}

void Dfa::add_edge(CharRange chars, StateId to) {
  if (!edges(size() - 1).empty() && edges_.back().to == to) {
    CharRange& last = edges_.back().chars;
    if (CharRange{last.last + 1, chars.first - 1}.without_surrogate_ends().is_empty()) {
      last = CharRange{last.first, chars.last}.without_surrogate_ends();
      return;
    }
  }
  if (chars.without_surrogate_ends().is_empty()) return;
  edges_.push_back({chars.without_surrogate_ends(), to});
  ++starts_.back();
}

std::size_t Dfa::bytes() const {
  return shared_block_bytes<Dfa>() + heap_bytes(edges_) + heap_bytes(starts_) + heap_bytes(labels_);
}

std::vector<std::vector<StateId>> Dfa::predecessors() const {
  std::vector<std::vector<StateId>> sources(size());
  for (StateId state = 0; state < size(); ++state)
    for (const Edge& edge : edges(state))
      if (sources[edge.to].empty() || sources[edge.to].back() != state)
        sources[edge.to].push_back(state);
  return sources;
}

std::vector<std::uint32_t> Dfa::distances(const std::function<bool(Label)>& counts) const {
  std::vector<std::uint32_t> distance(size(), kNone);
  std::vector<StateId> reached;
  for (StateId state = 0; state < size(); ++state) {
    if (labels_[state] == kNone || !counts(labels_[state])) continue;
    distance[state] = 0;
    reached.push_back(state);
  }
  const auto sources = predecessors();
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const StateId source : sources[reached[i]]) {
      if (distance[source] != kNone) continue;
      distance[source] = distance[reached[i]] + 1;
      reached.push_back(source);
    }
  }
  return distance;
}

Dfa Dfa::trimmed(const std::function<bool(Label)>& keep) const {
  const std::vector<std::uint32_t> distance = distances(keep);
  std::vector<StateId> renamed(size(), kNone);
  StateId count = 0;
  for (StateId state = 0; state < size(); ++state)
    if (distance[state] != kNone) renamed[state] = count++;

  Dfa out;
  for (StateId state = 0; state < size(); ++state) {
    if (renamed[state] == kNone) continue;
    out.add_state(distance[state] == 0 ? labels_[state] : kNone);
    for (const Edge& edge : edges(state))
      if (renamed[edge.to] != kNone) out.add_edge(edge.chars, renamed[edge.to]);
  }
  return out;
}

Dfa trie_of(std::vector<Literal> literals) {
  std::ranges::sort(literals, {}, &Literal::text);
  Dfa trie;
  // Each state is the run of literals that pass through it, less the characters already read.
  std::vector<std::span<Literal>> runs;
  if (!literals.empty()) runs.emplace_back(literals);
  for (std::size_t state = 0; state < runs.size(); ++state) {
    std::span<Literal> rest = runs[state];
    trie.add_state(rest[0].text.empty() ? rest[0].label : kNone);
    while (!rest.empty() && rest[0].text.empty()) rest = rest.subspan(1);
    while (!rest.empty()) {
      const CodePoint c = first_code_point(rest[0].text);
      const std::string_view bytes = rest[0].text.substr(0, std::max<std::size_t>(c.length, 1));
      std::size_t count = 0;
      for (; count < rest.size() && rest[count].text.starts_with(bytes); ++count)
        rest[count].text.remove_prefix(bytes.size());
      trie.add_edge({c.value, c.value}, static_cast<StateId>(runs.size()));
      runs.push_back(rest.first(count));
      rest = rest.subspan(count);
    }
  }
  return trie;
}

namespace {

// Moves each of `states` by `first`, and returns the last character that would move them alike.
char32_t step_together(std::span<const Dfa* const> parts, StateTable::Key& states, char32_t first) {
  char32_t last = schema::kLastChar;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (states[i] == kNone) continue;
    const std::span<const Dfa::Edge> rest = parts[i]->edges_from(states[i], first);
    const bool moves = !rest.empty() && rest[0].chars.first <= first;
    states[i] = moves ? rest[0].to : kNone;
    if (!rest.empty())
      last = std::min<char32_t>(last, moves ? rest[0].chars.last : rest[0].chars.first - 1);
  }
  return last;
}

}  // namespace

std::optional<Dfa> product(std::span<const Dfa* const> parts,
                           const std::function<Label(std::span<const Label>)>& label_of,
                           Budget budget) {
  StateTable table;
  StateTable::Key states;
  for (const Dfa* part : parts) states.push_back(part->size() > 0 ? 0 : kNone);
  table.number_of(states);

  Dfa out;
  std::vector<Label> labels(parts.size());
  for (StateId state = 0; state < table.size(); ++state) {
    for (std::size_t i = 0; i < parts.size(); ++i)
      labels[i] = table[state][i] == kNone ? kNone : parts[i]->label(table[state][i]);
    out.add_state(label_of(labels));
    for (char32_t first = 0, last = 0; first <= schema::kLastChar; first = last + 1) {
      if (!budget.spend(4 + parts.size())) return std::nullopt;
      states = table[state];
      last = step_together(parts, states, first);
      if (!CharRange{first, last}.without_surrogate_ends().is_empty())
        out.add_edge({first, last}, table.number_of(states));
    }
  }
  return out.trimmed(any_label);
}

}  // namespace needle::grammar
