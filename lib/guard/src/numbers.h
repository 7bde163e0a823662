// Numbers that a request gives and a call does not keep.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "grounding.h"
#include "needle/guard/guard.h"
#include "negation.h"

namespace needle::guard {

// A model that is asked for 150 where 100 is the most writes 15, or 100, or leaves the argument
// out. The sign of it is an amount in the request that no call uses. All that is passed here
// outlives this.
class NumberCheck {
 public:
  NumberCheck(const Text& request, const Sources& sources, const Clauses& clauses,
              std::span<const Call> calls, std::string_view reasoning);

  std::optional<Objection> objection_to(std::size_t call) const;

 private:
  bool is_explained(const Argument& argument) const;
  bool is_meant_for(const Quantity& quantity, const Argument& argument, const Call& call) const;
  bool reasoning_assigns(const Quantity& quantity, const Argument& argument) const;
  std::optional<Objection> compare(const Quantity& quantity, const Argument& argument,
                                   const Call& call) const;

  const Text& request_;
  const Sources& sources_;
  const Clauses& clauses_;
  std::span<const Call> calls_;
  Text reasoning_;
  std::map<double, std::vector<std::size_t>> reasoned_;  // the words at which each number stands
  std::vector<const Quantity*> unused_;                  // by any number in the calls
  std::set<double> in_strings_;                          // of the calls
};

}  // namespace needle::guard
