#include <set>

#include "compile/compiler.h"
#include "needle/grammar/schema/evaluate.h"

namespace needle::grammar {
namespace {

constexpr int kDeepestKey = 3;

bool is_impossible(const Term& term, int depth, Budget& budget);

bool has_impossible_key(const Term& term, std::string_view key, int depth, Budget& budget) {
  Term value;
  for (const Node* node : term.schemas) {
    const auto named = node->properties.find(key);
    if (named != node->properties.end())
      value.add(*named->second);
    else if (node->additional_properties != nullptr && node->pattern_properties.empty())
      value.add(*node->additional_properties);
  }
  return is_impossible(value, depth + 1, budget);
}

bool is_impossible(const Term& term, int depth, Budget& budget) {
  if (!budget.spend(8 * term.schemas.size())) return false;
  if (term.types == 0) return true;
  for (const Node* node : term.schemas) {
    if (node->listed.empty()) continue;
    return std::ranges::none_of(node->listed[0].values, [&](const Json& value) {
      return !budget.spend(8 * term.schemas.size()) ||
             ((schema::type_of(value) & term.types) != 0 &&
              std::ranges::all_of(term.schemas, [&](const Node* other) {
                return schema::fits_own_keywords(*other, value);
              }));
    });
  }
  if (term.types != schema::kObject || depth == kDeepestKey) return false;
  for (const Node* node : term.schemas)
    for (const std::string_view key : node->required)
      if (has_impossible_key(term, key, depth, budget)) return true;
  return false;
}

// A long oneOf is usually an enum with titles, which can be checked without comparing each pair.
bool lists_distinct_values(const Nodes& branches) {
  std::set<std::string_view> values;
  return std::ranges::all_of(branches, [&](const Node* branch) {
    return !branch->listed.empty() &&
           std::ranges::all_of(branch->listed[0].sorted, [&](const std::string& value) {
             return values.insert(value).second;
           });
  });
}

}  // namespace

bool excludes(Term term, const Node& other, Budget& budget) {
  term.add(other);
  return is_impossible(term, 0, budget);
}

bool has_exclusive_branches(const Node& holder, Types types, Budget budget) {
  if (lists_distinct_values(holder.one_of)) return true;
  for (std::size_t i = 0; i < holder.one_of.size(); ++i) {
    Term first{{.types = types}};
    first.add(holder);
    first.add(*holder.one_of[i]);
    for (std::size_t j = 0; j < i; ++j)
      if (!excludes(first, *holder.one_of[j], budget)) return false;
  }
  return true;
}

}  // namespace needle::grammar
