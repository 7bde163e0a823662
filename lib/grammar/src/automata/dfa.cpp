#include "automata/dfa.h"

#include <map>
#include <utility>

#include "heap_bytes.h"
#include "needle/formats/text/unicode.h"

namespace needle::grammar {

Dfa::Row Dfa::add_row(std::span<const Edge> edges) {
  Row row{static_cast<std::uint32_t>(edges_.size()), 0};
  for (const Edge& edge : edges) {
    const CharRange chars = edge.chars.without_surrogate_ends();
    if (chars.is_empty()) continue;
    if (row.count > 0 && edges_.back().branch == edge.branch) {
      CharRange& previous = edges_.back().chars;
      if (CharRange{previous.last + 1, chars.first - 1}.without_surrogate_ends().is_empty()) {
        previous.last = chars.last;
        continue;
      }
    }
    edges_.push_back({chars, edge.branch});
    ++row.count;
  }
  return row;
}

void Dfa::add_state(Label label, Row row, std::span<const StateId> targets) {
  states_.push_back({row, static_cast<std::uint32_t>(targets_.size()),
                     static_cast<std::uint32_t>(targets.size()), label});
  targets_.insert(targets_.end(), targets.begin(), targets.end());
}

std::size_t Dfa::bytes() const {
  return shared_block_bytes<Dfa>() + heap_bytes(states_) + heap_bytes(edges_) +
         heap_bytes(targets_);
}

std::vector<std::vector<StateId>> Dfa::predecessors() const {
  std::vector<std::vector<StateId>> sources(size());
  for (StateId state = 0; state < size(); ++state)
    for (const StateId target : targets(state)) sources[target].push_back(state);
  return sources;
}

std::vector<std::uint32_t> Dfa::distances(const std::function<bool(Label)>& counts) const {
  std::vector<std::uint32_t> distance(size(), kNone);
  std::vector<StateId> reached;
  for (StateId state = 0; state < size(); ++state) {
    if (label(state) == kNone || !counts(label(state))) continue;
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
  // The new row for an old row and the new numbers of its branches, kNone for those that go.
  std::map<std::pair<Row, std::vector<std::uint32_t>>, Row> rows;
  std::vector<std::uint32_t> branches;
  std::vector<StateId> kept_targets;
  std::vector<Edge> kept_edges;
  for (StateId state = 0; state < size(); ++state) {
    if (renamed[state] == kNone) continue;
    branches.clear();
    kept_targets.clear();
    for (const StateId target : targets(state)) {
      const bool stays = renamed[target] != kNone;
      branches.push_back(stays ? static_cast<std::uint32_t>(kept_targets.size()) : kNone);
      if (stays) kept_targets.push_back(renamed[target]);
    }
    const auto [entry, is_new] = rows.try_emplace({row(state), branches});
    if (is_new) {
      kept_edges.clear();
      for (const auto& [chars, branch] : edges(state))
        if (branches[branch] != kNone) kept_edges.push_back({chars, branches[branch]});
      entry->second = out.add_row(kept_edges);
    }
    out.add_state(distance[state] == 0 ? label(state) : kNone, entry->second, kept_targets);
  }
  return out;
}

Dfa trie_of(std::vector<Literal> literals) {
  std::ranges::sort(literals, {}, &Literal::text);
  Dfa trie;
  // Each state is the run of literals that pass through it, less the characters already read.
  std::vector<std::span<Literal>> runs;
  std::vector<Dfa::Edge> edges;
  std::vector<StateId> targets;
  if (!literals.empty()) runs.emplace_back(literals);
  for (std::size_t state = 0; state < runs.size(); ++state) {
    std::span<Literal> rest = runs[state];
    const Label label = rest[0].text.empty() ? rest[0].label : kNone;
    edges.clear();
    targets.clear();
    while (!rest.empty() && rest[0].text.empty()) rest = rest.subspan(1);
    while (!rest.empty()) {
      const CodePoint c = first_code_point(rest[0].text);
      const std::string_view bytes = rest[0].text.substr(0, std::max<std::size_t>(c.length, 1));
      std::size_t count = 0;
      for (; count < rest.size() && rest[count].text.starts_with(bytes); ++count)
        rest[count].text.remove_prefix(bytes.size());
      edges.push_back({{c.value, c.value}, static_cast<std::uint32_t>(targets.size())});
      targets.push_back(static_cast<StateId>(runs.size()));
      runs.push_back(rest.first(count));
      rest = rest.subspan(count);
    }
    trie.add_state(label, trie.add_row(edges), targets);
  }
  return trie;
}

namespace {

// The row of a state of a product. It depends only on the rows of the parts' states.
struct JointRow {
  Dfa::Row row;
  StateTable branches;  // for each of its branches, the branch in each part, or kNone
};

// Sets `branches` to the one that each of `states` takes for `first`. Returns the last character
// up to which they all take the same.
char32_t find_branches(std::span<const Dfa* const> parts, const StateTable::Key& states,
                       char32_t first, StateTable::Key& branches) {
  char32_t last = schema::kLastChar;
  branches.assign(parts.size(), kNone);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (states[i] == kNone) continue;
    const std::span<const Dfa::Edge> rest = parts[i]->edges_from(states[i], first);
    if (rest.empty()) continue;
    const bool moves = rest[0].chars.first <= first;
    if (moves) branches[i] = rest[0].branch;
    last = std::min<char32_t>(last, moves ? rest[0].chars.last : rest[0].chars.first - 1);
  }
  return last;
}

// The edges of the product's state `states`. Their branches are numbered in `branches`.
std::vector<Dfa::Edge> joint_edges(std::span<const Dfa* const> parts, const StateTable::Key& states,
                                   StateTable& branches) {
  std::vector<Dfa::Edge> edges;
  StateTable::Key taken;
  for (char32_t first = 0, last = 0; first <= schema::kLastChar; first = last + 1) {
    last = find_branches(parts, states, first, taken);
    if (!CharRange{first, last}.without_surrogate_ends().is_empty())
      edges.push_back({{first, last}, branches.number_of(taken)});
  }
  return edges;
}

}  // namespace

std::optional<Dfa> product(std::span<const Dfa* const> parts,
                           const std::function<Label(std::span<const Label>)>& label_of,
                           Budget budget) {
  StateTable table;
  StateTable::Key next;
  for (const Dfa* part : parts) next.push_back(part->size() > 0 ? 0 : kNone);
  table.number_of(next);

  Dfa out;
  std::map<std::vector<Dfa::Row>, JointRow> joint_rows;
  std::vector<Dfa::Row> rows(parts.size());
  std::vector<Label> labels(parts.size());
  std::vector<StateId> targets;
  for (StateId state = 0; state < table.size(); ++state) {
    const StateTable::Key& states = table[state];
    for (std::size_t i = 0; i < parts.size(); ++i) {
      labels[i] = states[i] == kNone ? kNone : parts[i]->label(states[i]);
      rows[i] = states[i] == kNone ? Dfa::Row{} : parts[i]->row(states[i]);
    }
    const auto [entry, is_new] = joint_rows.try_emplace(rows);
    JointRow& joint = entry->second;
    std::size_t steps = joint.branches.size();
    if (is_new) {
      const std::vector<Dfa::Edge> edges = joint_edges(parts, states, joint.branches);
      joint.row = out.add_row(edges);
      steps = edges.size();
    }
    if (!budget.spend(steps * (4 + parts.size()))) return std::nullopt;

    targets.clear();
    for (std::uint32_t branch = 0; branch < joint.branches.size(); ++branch) {
      next = joint.branches[branch];
      for (std::size_t i = 0; i < parts.size(); ++i)
        if (next[i] != kNone) next[i] = parts[i]->targets(states[i])[next[i]];
      targets.push_back(table.number_of(next));
    }
    out.add_state(label_of(labels), joint.row, targets);
  }
  return out.trimmed(any_label);
}

}  // namespace needle::grammar
