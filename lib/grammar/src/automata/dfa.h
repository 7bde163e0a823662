// Deterministic automata over code points.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "needle/grammar/schema/char_set.h"

namespace needle::grammar {

using schema::CharRange;
using StateId = std::uint32_t;
using Label = std::uint32_t;
inline constexpr std::uint32_t kNone = UINT32_MAX;

// Steps to build one automaton.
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
class Dfa {
 public:
  struct Edge {
    CharRange chars;
    StateId to;
  };

  // An edge leaves the latest state. Each state's edges are added in rising order.
  void add_state(Label label);
  void add_edge(CharRange chars, StateId to);

  StateId size() const { return static_cast<StateId>(labels_.size()); }
  std::size_t edge_count() const { return edges_.size(); }
  // The heap memory of an automaton that a shared_ptr owns.
  std::size_t bytes() const;
  Label label(StateId state) const { return labels_[state]; }

  std::span<const Edge> edges(StateId state) const {
    return {edges_.data() + starts_[state], edges_.data() + starts_[state + 1]};
  }
  // Without those that lie wholly below `c`.
  std::span<const Edge> edges_from(StateId state, char32_t c) const {
    const std::span<const Edge> all = edges(state);
    return {std::ranges::partition_point(all, [c](const Edge& e) { return e.chars.last < c; }),
            all.end()};
  }
  StateId next(StateId state, char32_t c) const {
    const std::span<const Edge> rest = edges_from(state, c);
    return !rest.empty() && rest[0].chars.first <= c ? rest[0].to : kNone;
  }

  // For each state, the states with an edge to it.
  std::vector<std::vector<StateId>> predecessors() const;
  // For each state, the fewest characters that lead to a label which `counts`; or kNone.
  std::vector<std::uint32_t> distances(const std::function<bool(Label)>& counts) const;
  // With only the labels to `keep`, and only the states that lead to one.
  Dfa trimmed(const std::function<bool(Label)>& keep) const;

 private:
  std::vector<Edge> edges_;
  std::vector<std::uint32_t> starts_{0};  // [size() + 1], into edges_
  std::vector<Label> labels_;
};

inline bool any_label(Label /*label*/) { return true; }

struct Literal {
  std::string_view text;
  Label label;
};

// Accepts just these. Like every automaton made below, it has no state that leads nowhere.
Dfa trie_of(std::vector<Literal> literals);

// Runs `parts` side by side. A text's label is label_of(its label in each part), and may be kNone.
std::optional<Dfa> product(std::span<const Dfa* const> parts,
                           const std::function<Label(std::span<const Label>)>& label_of,
                           Budget budget);

// Makes the product of two automata accept what both do.
inline Label label_in_both(std::span<const Label> labels) { return std::max(labels[0], labels[1]); }

}  // namespace needle::grammar
