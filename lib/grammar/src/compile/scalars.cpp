// The shapes of words, numbers and strings.
#include <array>
#include <numeric>

#include "automata/regex_dfa.h"
#include "compile/compiler.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::grammar {
namespace {

constexpr std::uint64_t kLargestStep = 1'000'000'000'000'000;

// The least whole number that is a multiple of both, if it is no more than kLargestStep.
std::optional<std::uint64_t> common_step(std::uint64_t step, const Decimal& divisor) {
  const std::int64_t decimals =
      std::max<std::int64_t>(0, std::ssize(divisor.digits) - divisor.point);
  const auto scaled = Decimal{false, divisor.digits, divisor.point + decimals}.small_magnitude();
  if (!scaled) return std::nullopt;
  std::uint64_t whole = *scaled;
  for (std::int64_t i = 0; i < decimals && std::gcd(whole, 10) > 1; ++i)
    whole /= std::gcd(whole, 10);
  whole /= std::gcd(whole, step);
  return whole <= kLargestStep / step ? std::optional(whole * step) : std::nullopt;
}

std::shared_ptr<const Dfa> intersection(const std::shared_ptr<const Dfa>& first,
                                        const std::shared_ptr<const Dfa>& second, Budget budget) {
  if (first == any_text_dfa() || first == second) return second;
  std::optional<Dfa> both = product(std::array{first.get(), second.get()}, label_in_both, budget);
  return both ? std::make_shared<const Dfa>(std::move(*both)) : nullptr;
}

}  // namespace

ShapeId Compiler::word_shape(std::string_view text) {
  const auto [entry, is_new] = by_spelling_.try_emplace(text);
  if (is_new) entry->second = add_shape({Word{text}});
  return entry->second;
}

// One that the schema spells as an integer is written as an integer.
ShapeId Compiler::exact_number_shape(const std::string& spelling) {
  const auto [entry, is_new] = by_spelling_.try_emplace(spelling);
  if (is_new) {
    const std::array bound{schema::Bound{Decimal::parse(spelling), false}};
    Numbers number(
        {bound, bound,
         schema::is_plain_integer(spelling) ? integer_spelling_ : Numbers::Spelling::any});
    entry->second = number.is_empty() ? kNone : add_shape({std::move(number)});
  }
  return entry->second;
}

ShapeId Compiler::number_shape(const Demand& demand) {
  std::vector<schema::Bound> lower;
  std::vector<schema::Bound> upper;
  for (const Node* node : demand.schemas) {
    lower.insert(lower.end(), node->lower_bounds.begin(), node->lower_bounds.end());
    upper.insert(upper.end(), node->upper_bounds.begin(), node->upper_bounds.end());
  }
  const bool whole = demand.types == schema::kInteger;
  // Steps are counted in 64 bits, so the bounds must leave room for one below 10^18.
  const auto is_far = [](const schema::Bound& bound, bool negative) {
    return bound.value.negative == negative && bound.value.point > 17;
  };
  const bool can_step = whole &&
                        std::ranges::none_of(lower, [&](auto& b) { return is_far(b, false); }) &&
                        std::ranges::none_of(upper, [&](auto& b) { return is_far(b, true); });
  std::uint64_t step = 1;
  for (const Node* node : demand.schemas) {
    if (!node->multiple_of) continue;
    const auto finer = can_step ? common_step(step, *node->multiple_of) : std::nullopt;
    if (!finer) note(*node, "multipleOf");
    step = finer.value_or(step);
  }
  Numbers numbers({lower, upper, whole ? integer_spelling_ : Numbers::Spelling::any, step});
  return numbers.is_empty() ? kNone : add_shape({std::move(numbers)});
}

std::shared_ptr<const Dfa> Compiler::pattern_dfa(const schema::Pattern& pattern) {
  const auto [entry, is_new] = workspace_.patterns.try_emplace(pattern.source());
  if (is_new)
    if (std::optional<Dfa> dfa = search_dfa(pattern.syntax(), budget()))
      entry->second = std::make_shared<const Dfa>(std::move(*dfa));
  return entry->second;
}

// Whether no text fits both the node's pattern and its format. The answer comes from the function
// that the validator uses. A check within this grammar's budget goes first, to bound the work.
bool Compiler::has_void_format(const Node& node) {
  if (node.pattern == nullptr || !node.format) return false;
  if (void_formats_.contains(node.pointer)) return true;
  const std::shared_ptr<const Dfa> pattern = pattern_dfa(*node.pattern);
  const auto both = pattern ? intersection(pattern, format_dfa(*node.format), budget()) : nullptr;
  if (!both || both->size() > 0) return false;
  spend(pattern->transition_count());
  if (!pattern_contradicts_format(node)) return false;
  void_formats_.insert(node.pointer);
  return true;
}

ShapeId Compiler::string_shape(const Demand& demand) {
  std::shared_ptr<const Dfa> dfa = any_text_dfa();
  const auto narrow = [&](const std::shared_ptr<const Dfa>& other) {
    auto both = other ? intersection(dfa, other, budget()) : nullptr;
    if (both) dfa = both;
    return both != nullptr;
  };
  Counts lengths;
  for (const Node* node : demand.schemas) {
    lengths.narrow(node->length);
    if (node->format && !has_void_format(*node)) {
      if (node->format == schema::Format::hostname) lengths.narrow({0, schema::kLongestHostname});
      if (!narrow(format_dfa(*node->format))) note(*node, "format");
    }
    if (node->pattern != nullptr &&
        (!narrow(pattern_dfa(*node->pattern)) || !is_regular(node->pattern->syntax())))
      note(*node, "pattern");
  }
  std::optional<Strings> strings = Strings::make(dfa, lengths, budget());
  if (!strings) {
    for (const Node* node : demand.schemas)
      if (node->length.least > 0) note(*node, "minLength");
    strings = Strings::make(dfa, {0, lengths.most}, budget());  // cannot run out of steps
  }
  return strings.value().is_empty() ? kNone : add_shape({std::move(*strings)});
}

}  // namespace needle::grammar
