// Deterministic automata over code points.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "needle/grammar/schema/char_set.h"

namespace needle::grammar {

using schema::CharRange;
using StateId = std::uint32_t;
using Label = std::uint32_t;
inline constexpr std::uint32_t kNone = UINT32_MAX;

// The most steps of work for building one automaton.
inline constexpr std::size_t kMaxAutomatonSteps = 4'000'000;

// The steps of work that a construction may still take. They also come out of `shared`.
struct Budget {
  std::size_t left;
  Budget* shared = nullptr;

  [[nodiscard]] bool spend(std::size_t steps) {
    left -= std::min(steps, left);
    return (shared == nullptr || shared->spend(steps)) && left > 0;
  }
};

// State 0 is the start, and a state accepts if it has a label. With no states, nothing is accepted.
//
// A state's transitions are stored in two parts. Its row divides the characters into numbered
// branches, and its targets give the next state for each branch. States share rows, so the 200
// states of \p{L}{1,200} hold the hundreds of ranges of \p{L} only once.
class Dfa {
 public:
  struct Edge {
    CharRange chars;
    std::uint32_t branch;  // an index into the state's targets
  };

  // A run of edges in this automaton. Two states with equal rows divide the characters alike.
  struct Row {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    auto operator<=>(const Row&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  // `edges` are in rising order. Neighbours of the same branch are merged.
  Row add_row(std::span<const Edge> edges);
  // `targets` has a different state for each branch of the row.
  void add_state(Label label, Row row, std::span<const StateId> targets);

  StateId size() const { return static_cast<StateId>(states_.size()); }
  // The number of distinct pairs of a state and a next state.
  std::size_t transition_count() const { return targets_.size(); }
  // The heap memory of an automaton that a shared_ptr owns.
  std::size_t bytes() const;

  Label label(StateId state) const { return states_[state].label; }
  Row row(StateId state) const { return states_[state].row; }

  std::span<const StateId> targets(StateId state) const {
    return {targets_.data() + states_[state].first_target, states_[state].target_count};
  }
  std::span<const Edge> edges(StateId state) const {
    return {edges_.data() + row(state).first, row(state).count};
  }
  // The same, without those that lie wholly below `c`.
  std::span<const Edge> edges_from(StateId state, char32_t c) const {
    const std::span<const Edge> all = edges(state);
    return {std::ranges::partition_point(all, [c](const Edge& e) { return e.chars.last < c; }),
            all.end()};
  }
  // kNone if the state does not take `c`.
  StateId next(StateId state, char32_t c) const {
    const std::span<const Edge> rest = edges_from(state, c);
    return !rest.empty() && rest[0].chars.first <= c ? targets(state)[rest[0].branch] : kNone;
  }

  // For each state, the states with an edge to it.
  std::vector<std::vector<StateId>> predecessors() const;
  // For each state, the fewest characters that lead to a label for which `counts` is true; or
  // kNone.
  std::vector<std::uint32_t> distances(const std::function<bool(Label)>& counts) const;
  // With only the labels to `keep`, and only the states that lead to one.
  Dfa trimmed(const std::function<bool(Label)>& keep) const;

 private:
  struct State {
    Row row;
    std::uint32_t first_target;  // in targets_
    std::uint32_t target_count;
    Label label;
  };

  std::vector<State> states_;
  std::vector<Edge> edges_;
  std::vector<StateId> targets_;
};

inline bool any_label(Label /*label*/) { return true; }

struct Literal {
  std::string_view text;
  Label label;
};

// Accepts exactly these texts. Here and in product(), every state can reach an accepting one.
Dfa trie_of(std::vector<Literal> literals);

// Runs `parts` side by side. A text's label is label_of(its label in each part), and may be kNone.
std::optional<Dfa> product(std::span<const Dfa* const> parts,
                           const std::function<Label(std::span<const Label>)>& label_of,
                           Budget budget);

// Makes the product of two automata accept what both do.
inline Label label_in_both(std::span<const Label> labels) { return std::max(labels[0], labels[1]); }

// Numbers the distinct lists that it is given, from 0. An automaton under construction knows each
// of its states as such a list.
class StateTable {
 public:
  using Key = std::vector<std::uint32_t>;

  std::uint32_t number_of(const Key& key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, size());
    if (is_new) keys_.push_back(&entry->first);
    return entry->second;
  }

  std::uint32_t size() const { return static_cast<std::uint32_t>(keys_.size()); }
  // Stays valid as others are added.
  const Key& operator[](std::size_t number) const { return *keys_[number]; }

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(std::uint32_t)});
    }
  };

  std::unordered_map<Key, std::uint32_t, Hash> numbers_;
  std::vector<const Key*> keys_;
};

}  // namespace needle::grammar
