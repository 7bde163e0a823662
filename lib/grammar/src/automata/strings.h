#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "automata/dfa.h"
#include "automata/seen.h"
#include "needle/grammar/schema/node.h"

namespace needle::grammar {

using schema::Counts;

// The strings that an automaton accepts and whose lengths are within bounds. The length is a
// counter beside the automaton's state, so large bounds cost nothing.
class Strings {
 public:
  // Where a string stands after `length` characters.
  struct Place {
    StateId state = 0;
    std::size_t length = 0;
  };

  Strings() = default;  // none
  explicit Strings(std::vector<Literal> literals);
  static std::optional<Strings> make(std::shared_ptr<const Dfa> dfa, Counts lengths, Budget budget);

  // Only those whose label is one to `keep`.
  std::optional<Strings> restricted(const std::function<bool(Label)>& keep, Budget budget) const;

  bool is_empty() const { return !dfa_ || dfa_->size() == 0 || !can_finish({}); }
  bool is_literal() const { return excess_.empty(); }
  bool has_dfa() const { return dfa_ != nullptr; }
  const Dfa& dfa() const { return *dfa_; }
  // The heap memory that it holds apart from the automaton, which others may share.
  std::size_t table_bytes() const;
  Counts lengths() const { return lengths_; }
  // The number of strings, or `enough` if that is fewer.
  std::size_t count(std::size_t enough) const;

  bool can_end(Place at) const {
    return dfa_->label(at.state) != kNone && lengths_.contains(at.length);
  }
  bool can_finish(Place at) const {
    if (is_literal()) return true;
    const std::size_t reached = std::max(at.length, lengths_.least);
    const std::uint32_t more = excess(at);
    return more != kNone && reached <= lengths_.most && more <= lengths_.most - reached;
  }
  // The same, as a string that is not in `taken`: the texts that start as this one does.
  bool can_finish(Place at, Seen::Run taken) const;
  // The same, when the next character is one of `chars`. With `shortest`, it must also be on a
  // shortest way to the end.
  bool can_continue(Place at, CharRange chars, Seen::Run taken, bool shortest) const;

  // Whether any text at all may come next, of any length.
  bool is_unbounded(StateId state) const {
    return !is_literal() && takes_anything_[state] && lengths_.most == Counts::kUnbounded;
  }
  // Whether only the length is left to check.
  bool only_length_matters(StateId state) const;
  // Whether the bounds on length cannot affect the next `ahead` characters.
  bool is_far_from_bounds(std::size_t length, std::size_t ahead) const {
    return length >= lengths_.least && lengths_.most - length > ahead + dfa_->size();
  }

 private:
  void count_endings();
  bool tabulate_excess(Budget budget);
  void find_states_that_take_anything();

  // How many characters the shortest ending adds beyond those that the minimum length still
  // requires; kNone if there is no ending.
  std::uint32_t excess(Place at) const {
    std::size_t owed = lengths_.least - std::min(lengths_.least, at.length);
    if (owed >= excess_.size())
      owed = cycle_start_ + (owed - cycle_start_) % (excess_.size() - cycle_start_);
    return excess_[owed][at.state];
  }

  std::shared_ptr<const Dfa> dfa_;
  Counts lengths_;
  // excess(), as [characters short of the minimum length][state]. Rows past the last repeat those
  // from cycle_start_ on.
  std::vector<std::vector<std::uint32_t>> excess_;
  std::size_t cycle_start_ = 0;
  std::vector<bool> takes_anything_;    // by state
  std::vector<std::uint32_t> endings_;  // by state, how many literals pass through it or end there
};

}  // namespace needle::grammar
