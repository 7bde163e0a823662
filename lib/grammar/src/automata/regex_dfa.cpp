// Thompson's construction, then the subset construction.
#include "automata/regex_dfa.h"

#include <map>
#include <utility>

#include "automata/dfa.h"

namespace needle::grammar {
namespace {

using schema::CharSet;
using schema::Regex;
using Kind = Regex::Kind;

const CharSet& every_char() {
  static const CharSet every{schema::kEveryChar};
  return every;
}

class Nfa {
 public:
  enum class Op : std::uint8_t { match, character, split, start, end };
  struct State {
    Op op;
    StateId next = kNone;
    std::uint32_t other = kNone;  // a split's second way, or a character's index in `sets`
  };
  static constexpr StateId kMatch = 0;

  Nfa(const Regex& regex, Budget& budget) : budget_(budget) {
    start = skip_any_text(build(regex, kMatch));
  }

  std::vector<State> states{{Op::match}};
  std::vector<const CharSet*> sets;
  StateId start;

 private:
  StateId add(State state) {
    states.push_back(state);
    return static_cast<StateId>(states.size() - 1);
  }

  StateId add_character(const CharSet& set, StateId next) {
    const auto [entry, is_new] = set_numbers_.try_emplace(&set, sets.size());
    if (is_new) sets.push_back(&set);
    return add({Op::character, next, entry->second});
  }

  StateId skip_any_text(StateId next) {
    const StateId loop = add({Op::split, next});
    const StateId body = add_character(every_char(), loop);
    states[loop].other = body;
    return loop;
  }

  // Builds backwards: returns the state from which `regex` leads to `next`.
  StateId build(const Regex& regex, StateId next) {
    if (!budget_.spend(4)) return next;
    switch (regex.kind) {
      case Kind::sequence:
      case Kind::capture:
      case Kind::atomic:
        for (std::size_t i = regex.parts.size(); i-- > 0;) next = build(regex.parts[i], next);
        return next;
      case Kind::choice: {
        StateId entry = build(regex.parts[0], next);
        for (const Regex& part : std::span(regex.parts).subspan(1))
          entry = add({Op::split, entry, build(part, next)});
        return entry;
      }
      case Kind::character:
        return add_character(regex.chars, next);
      case Kind::repeat:
        return build_repeat(regex, next);
      case Kind::start:
        return add({Op::start, next});
      case Kind::end:
        return add({Op::end, next});
      case Kind::backreference:
        return skip_any_text(next);
      case Kind::look:
      case Kind::word_boundary:
        break;
    }
    return next;
  }

  StateId build_repeat(const Regex& repeat, StateId next) {
    const Regex& part = repeat.parts[0];
    StateId entry = next;
    if (repeat.most == Regex::kEndless) {
      entry = add({Op::split, next});
      const StateId body = build(part, entry);
      states[entry].other = body;
    } else {
      for (std::uint32_t i = repeat.least; i < repeat.most && budget_.spend(1); ++i)
        entry = add({Op::split, next, build(part, entry)});
    }
    for (std::uint32_t i = 0; i < repeat.least && budget_.spend(1); ++i) entry = build(part, entry);
    return entry;
  }

  Budget& budget_;
  std::map<const CharSet*, std::uint32_t> set_numbers_;
};

// The characters, in classes that none of the sets tells apart.
struct Alphabet {
  Alphabet(std::span<const CharSet* const> sets, Budget& budget) : classes_of_set(sets.size()) {
    std::vector<char32_t> cuts{0, 0xD800, 0xE000, schema::kLastChar + 1};
    for (const CharSet* set : sets)
      for (const CharRange range : set->ranges())
        cuts.insert(cuts.end(), {range.first, range.last + 1});
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

    std::vector<StateTable::Key> sets_of_piece(cuts.size() - 1);
    for (std::uint32_t set = 0; set < sets.size(); ++set)
      for (const CharRange range : sets[set]->ranges())
        for (auto cut = std::ranges::lower_bound(cuts, range.first);
             *cut <= range.last && budget.spend(1); ++cut)
          sets_of_piece[cut - cuts.begin()].push_back(set);

    StateTable classes;
    for (std::size_t i = 0; i < sets_of_piece.size(); ++i)
      if (!schema::is_surrogate(cuts[i]))
        pieces.emplace_back(CharRange{cuts[i], cuts[i + 1] - 1},
                            classes.number_of(sets_of_piece[i]));
    class_count = classes.size();
    for (std::uint32_t c = 0; c < class_count; ++c)
      for (const std::uint32_t set : classes[c]) classes_of_set[set].push_back(c);
  }

  std::vector<std::pair<CharRange, std::uint32_t>> pieces;  // rising, each with its class
  std::vector<std::vector<std::uint32_t>> classes_of_set;
  std::uint32_t class_count;
};

class Determiniser {
 public:
  Determiniser(const Regex& regex, Budget budget)
      : budget_(budget),
        nfa_(regex, budget_),
        alphabet_(nfa_.sets, budget_),
        visited_(nfa_.states.size()),
        moves_(alphabet_.class_count),
        targets_(alphabet_.class_count) {}

  std::optional<Dfa> run() {
    // kNone sets the start apart, since only there may ^ be passed.
    StateTable::Key start = closure({nfa_.start}, {.at_start = true});
    if (!has_matched(start)) start.push_back(kNone);
    table_.number_of(start);
    for (StateId state = 0; state < table_.size(); ++state) {
      if (!budget_.spend(kStepsForState + alphabet_.class_count)) return std::nullopt;
      add_state(table_[state], state);
    }
    return dfa_.trimmed(any_label);
  }

 private:
  // Together with the number of classes, so that the limit on steps also bounds the memory.
  static constexpr std::size_t kStepsForState = 3;

  using Op = Nfa::Op;
  struct Place {
    bool at_start = false;
    bool at_end = false;
  };

  static bool has_matched(const StateTable::Key& states) {
    return !states.empty() && states[0] == Nfa::kMatch;
  }

  // The states that wait for a character or the end, sorted. Once there is a match, that alone.
  StateTable::Key closure(StateTable::Key open, Place place) {
    StateTable::Key waiting;
    for (++round_; !open.empty(); ++steps_) {
      const StateId id = open.back();
      open.pop_back();
      if (id == Nfa::kMatch) return {Nfa::kMatch};
      if (id == kNone || std::exchange(visited_[id], round_) == round_) continue;
      const Nfa::State& state = nfa_.states[id];
      if (state.op == Op::split)
        open.insert(open.end(), {state.next, state.other});
      else if (state.op == Op::character || (state.op == Op::end && !place.at_end))
        waiting.push_back(id);
      else if (state.op == Op::end || place.at_start)
        open.push_back(state.next);
    }
    std::ranges::sort(waiting);
    return waiting;
  }

  void add_state(const StateTable::Key& states, StateId self) {
    const Label label = has_matched(closure(states, {self == 0, true})) ? 0 : kNone;
    if (has_matched(states)) {
      std::ranges::fill(targets_, self);
      return store_state(label);
    }

    for (StateTable::Key& move : moves_) move.clear();
    for (const StateId id : states) {
      if (id == kNone || nfa_.states[id].op != Op::character) continue;
      for (const std::uint32_t c : alphabet_.classes_of_set[nfa_.states[id].other])
        moves_[c].push_back(nfa_.states[id].next);
    }
    for (std::size_t c = 0; c < moves_.size(); ++c) {
      // Most classes move like one just before them, which saves computing the closure again.
      const auto here = moves_.begin() + static_cast<std::ptrdiff_t>(c);
      const auto same =
          std::find(here - std::min<std::ptrdiff_t>(here - moves_.begin(), 32), here, *here);
      if (same != here)
        targets_[c] = targets_[same - moves_.begin()];
      else if (budget_.spend(8 + std::exchange(steps_, 0)))
        targets_[c] = table_.number_of(closure(moves_[c], {}));
      else
        targets_[c] = table_.number_of({kNone, kNone});  // run() gives up on reaching it
    }
    store_state(label);
  }

  // Adds the state whose moves are in targets_. Classes with the same target form one branch, and
  // states that group the classes in the same way share a row.
  void store_state(Label label) {
    std::vector<StateId> targets;
    StateTable::Key branch_of_class;
    branch_of_target_.resize(table_.size(), kNone);
    for (const StateId target : targets_) {
      if (branch_of_target_[target] == kNone) {
        branch_of_target_[target] = static_cast<std::uint32_t>(targets.size());
        targets.push_back(target);
      }
      branch_of_class.push_back(branch_of_target_[target]);
    }
    for (const StateId target : targets) branch_of_target_[target] = kNone;

    const std::uint32_t grouping = groupings_.number_of(branch_of_class);
    if (grouping == rows_.size()) {
      std::vector<Dfa::Edge> edges;
      edges.reserve(alphabet_.pieces.size());
      for (const auto& [chars, c] : alphabet_.pieces) edges.push_back({chars, branch_of_class[c]});
      rows_.push_back(dfa_.add_row(edges));
      steps_ += edges.size();
    }
    dfa_.add_state(label, rows_[grouping], targets);
  }

  Budget budget_;
  Nfa nfa_;
  Alphabet alphabet_;
  StateTable table_;
  Dfa dfa_;
  StateTable groupings_;        // each is the branch of every class
  std::vector<Dfa::Row> rows_;  // by grouping

  std::vector<std::uint32_t> visited_;  // the latest round in which each NFA state was seen
  std::uint32_t round_ = 0;
  std::size_t steps_ = 0;                        // done, but not yet taken from the budget
  std::vector<StateTable::Key> moves_;           // by class
  std::vector<StateId> targets_;                 // by class
  std::vector<std::uint32_t> branch_of_target_;  // scratch for store_state(); otherwise all kNone
};

}  // namespace

std::optional<Dfa> search_dfa(const Regex& regex, Budget budget) {
  return Determiniser(regex, budget).run();
}

bool is_regular(const Regex& regex) {
  return regex.kind != Kind::look && regex.kind != Kind::word_boundary &&
         regex.kind != Kind::backreference && regex.kind != Kind::atomic &&
         std::ranges::all_of(regex.parts, is_regular);
}

}  // namespace needle::grammar
