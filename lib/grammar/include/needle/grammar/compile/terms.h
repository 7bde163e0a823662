// From nested anyOf, oneOf, allOf and $ref to a flat list of alternatives.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "needle/grammar/schema/node.h"

namespace needle::grammar {

using schema::Node;
using schema::Nodes;
using schema::Types;

// The branches of one anyOf or oneOf; more is an Error.
inline constexpr std::size_t kMaxBranches = 10'000;
// The alternatives that several of them may multiply into.
inline constexpr std::size_t kMaxProduct = 1'024;

// What is asked of one value.
struct Demand {
  Nodes schemas;  // all of which hold
  // Schemas that apply conditionally, such as a "then". They are not enforced, but they name keys
  // that an object may have.
  Nodes hints;
  Types types = schema::kAnyType;

  auto operator<=>(const Demand&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One way to meet a demand. Only the keywords of each schema itself are left to apply.
struct Term : Demand {
  struct Choice {
    const Node* holder;
    const Nodes* branches;  // its any_of or one_of
    const Node* taken = nullptr;

    bool is_exclusive() const { return branches == &holder->one_of; }
    std::string_view keyword() const { return is_exclusive() ? "oneOf" : "anyOf"; }
  };

  std::vector<Choice> choices;

  // With all that it refers to or is made of. Its choices are noted, and not yet taken.
  void add(const Node& node);
};

// A choice that would pass kMaxProduct is left untaken, and its branches become hints. `spend` is
// told of the steps of work, and may throw.
std::vector<Term> terms_of(const Demand& demand, const std::function<void(std::size_t)>& spend);

// Sorted, without repeats, and without schemas that allow everything or are only a reference.
Nodes normalised(Nodes nodes);

// These and every schema that may apply to the same value through them.
Nodes with_all_in_place(Nodes nodes);

}  // namespace needle::grammar
