#include "needle/grammar/schema/evaluate.h"

#include <set>
#include <unordered_set>

#include "automata/regex_dfa.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::schema {
namespace {

// For each item or member of a value, whether some keyword has applied a schema to it. Null
// wherever no unevaluatedItems or unevaluatedProperties will ask.
using Evaluated = std::vector<bool>;

std::size_t size_of(const Json& value) {
  if (value.is_array()) return value.as_array().size();
  return value.is_object() ? value.as_object().size() : 0;
}

struct GaveUp {
  Failure failure;
};

class Evaluator {
 public:
  explicit Evaluator(std::vector<const Json*>* fixed) : fixed_(fixed) {}

  std::optional<Failure> run(const Node& schema, const Json& value) {
    try {
      return check(schema, value) ? std::nullopt : std::optional(failure_);
    } catch (const GaveUp& stop) {
      return Failure{&value, stop.failure.schema, stop.failure.keyword, {}, true};
    }
  }

  bool run_own_keywords(const Node& schema, const Json& value) {
    try {
      return check_own_keywords({schema, value, nullptr});
    } catch (const GaveUp&) {
      return false;
    }
  }

 private:
  // One schema at one value.
  struct Visit {
    const Node& node;
    const Json& value;
    Evaluated* evaluated;

    void mark(std::size_t index) const {
      if (evaluated != nullptr) (*evaluated)[index] = true;
    }
  };

  // After this many steps, verdicts are cached. Most values need fewer. Without the cache, schemas
  // that reach one definition by many paths would take exponential time.
  static constexpr std::size_t kStepsBeforeRemembering = 10'000;

  bool reject(const Visit& at, std::string_view keyword, std::optional<std::string_view> key = {}) {
    failure_ = {&at.value, &at.node, keyword, key};
    return false;
  }

  bool check_count(const Visit& at, std::size_t count, Counts counts, std::string_view too_few,
                   std::string_view too_many) {
    return counts.contains(count) || reject(at, count < counts.least ? too_few : too_many);
  }

  bool check(const Node& node, const Json& value, Evaluated* outer = nullptr) {
    if (++steps_ > kMaxEvaluationSteps || scope_.size() == kMaxEvaluationDepth)
      throw GaveUp{{&value, &node, "$ref"}};
    const Node* unevaluated = value.is_array()    ? node.unevaluated_items
                              : value.is_object() ? node.unevaluated_properties
                                                  : nullptr;
    const bool tracks = outer != nullptr || unevaluated != nullptr;
    Evaluated evaluated(tracks ? size_of(value) : 0);
    const Visit at{node, value, tracks ? &evaluated : nullptr};
    const std::size_t fixed_before = fixed_ != nullptr ? fixed_->size() : 0;

    scope_.push_back(node.resource);
    const bool valid = check_own_keywords(at) && check_references(at) && check_combinations(at) &&
                       (unevaluated == nullptr || check_unevaluated(at, *unevaluated));
    scope_.pop_back();

    if (!valid && fixed_ != nullptr) fixed_->resize(fixed_before);
    if (valid && outer != nullptr)
      for (std::size_t i = 0; i < evaluated.size(); ++i)
        if (evaluated[i]) (*outer)[i] = true;
    return valid;
  }

  bool check_in_place(const Visit& at, const Node* node) {
    return node == nullptr || check(*node, at.value, at.evaluated);
  }

  bool check_own_keywords(const Visit& at) {
    return check_type(at) && check_listed(at) && check_by_type(at) && check_conditions(at);
  }

  bool check_type(const Visit& at) {
    if (at.node.types == kAnyType) return true;
    Types type = type_of(at.value);
    if (type == kInteger && at.node.plain_integers && !is_plain_integer(at.value.number_spelling()))
      type = kFraction;
    return (at.node.types & type) != 0 || reject(at, at.node.source->is_bool() ? "false" : "type");
  }

  bool check_listed(const Visit& at) {
    for (const Listed& list : at.node.listed) {
      if (!std::ranges::binary_search(list.sorted, canonical(at.value)))
        return reject(at, list.keyword);
      if (fixed_ != nullptr) fixed_->push_back(&at.value);
    }
    return true;
  }

  bool check_by_type(const Visit& at) {
    if (at.node.constrained == 0) return true;
    if (at.value.is_number()) return check_number(at);
    if (at.value.is_string()) return check_string(at);
    if (at.value.is_array()) return check_items(at) && check_unique(at) && check_contains(at);
    return !at.value.is_object() || (check_members(at) && check_presence(at));
  }

  bool check_number(const Visit& at) {
    const Decimal number = Decimal::parse(at.value.number_spelling());
    for (const Bound& bound : at.node.lower_bounds)
      if (bound.exclusive ? number <= bound.value : number < bound.value)
        return reject(at, bound.keyword);
    for (const Bound& bound : at.node.upper_bounds)
      if (bound.exclusive ? number >= bound.value : number > bound.value)
        return reject(at, bound.keyword);
    return !at.node.multiple_of || number.is_multiple_of(*at.node.multiple_of) ||
           reject(at, "multipleOf");
  }

  static bool matches(const Visit& at, const Pattern& pattern, std::string_view text) {
    if (const std::optional<bool> found = pattern.search(text)) return *found;
    throw GaveUp{{&at.value, &at.node, at.value.is_string() ? "pattern" : "patternProperties"}};
  }

  bool is_format_void(const Node& node) {
    const auto [entry, is_new] = void_formats_.try_emplace(&node);
    if (is_new) entry->second = grammar::pattern_contradicts_format(node);
    return entry->second;
  }

  bool check_string(const Visit& at) {
    const std::string& text = at.value.as_string();
    const auto length = std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
    if (!check_count(at, length, at.node.length, "minLength", "maxLength")) return false;
    if (at.node.format && !has_format(text, *at.node.format) && !is_format_void(at.node))
      return reject(at, "format");
    return !at.node.pattern || matches(at, *at.node.pattern, text) || reject(at, "pattern");
  }

  bool check_items(const Visit& at) {
    const Json::Array& items = at.value.as_array();
    for (std::size_t i = 0; i < items.size() && at.node.item(i) != nullptr; ++i) {
      if (!check(*at.node.item(i), items[i])) return false;
      at.mark(i);
    }
    return check_count(at, items.size(), at.node.item_count, "minItems", "maxItems");
  }

  bool check_unique(const Visit& at) {
    if (!at.node.unique_items) return true;
    std::unordered_set<std::string> seen;
    for (const Json& item : at.value.as_array())
      if (!seen.insert(canonical(item)).second) return reject(at, "uniqueItems");
    return true;
  }

  bool check_contains(const Visit& at) {
    if (at.node.contains == nullptr) return true;
    std::size_t count = 0;
    for (std::size_t i = 0; i < size_of(at.value); ++i) {
      if (!check(*at.node.contains, at.value.as_array()[i])) continue;
      ++count;
      at.mark(i);
    }
    const Counts counts = at.node.contains_count;
    return check_count(at, count, counts, counts.least == 1 ? "contains" : "minContains",
                       "maxContains");
  }

  bool check_members(const Visit& at) {
    for (std::size_t i = 0; i < size_of(at.value); ++i) {
      const std::string& key = at.value.as_object()[i].key;
      if (at.node.property_names != nullptr && !check_name(*at.node.property_names, key))
        return reject(at, "propertyNames", key);
      if (!check_member(at, i)) return false;
    }
    return check_count(at, size_of(at.value), at.node.property_count, "minProperties",
                       "maxProperties");
  }

  // Uses a new evaluator: this one caches verdicts by a value's address, and the name is temporary.
  bool check_name(const Node& schema, const std::string& key) {
    Evaluator inner(nullptr);
    inner.scope_ = scope_;
    return inner.check(schema, Json(key));
  }

  bool check_member(const Visit& at, std::size_t index) {
    const auto& [key, value] = at.value.as_object()[index];
    const auto named = at.node.properties.find(key);
    bool covered = named != at.node.properties.end();
    if (covered && !check(*named->second, value)) return false;
    for (const auto& [pattern, schema] : at.node.pattern_properties) {
      if (!matches(at, *pattern, key)) continue;
      if (!check(*schema, value)) return false;
      covered = true;
    }
    if (const Node* others = at.node.additional_properties; !covered && others != nullptr) {
      if (others->types == 0) return reject(at, "additionalProperties", key);
      if (!check(*others, value)) return false;
      covered = true;
    }
    if (covered) at.mark(index);
    return true;
  }

  bool check_presence(const Visit& at) {
    if (at.node.required.empty() && at.node.dependencies.empty()) return true;
    std::set<std::string_view> keys;
    for (const Json::Member& member : at.value.as_object()) keys.insert(member.key);
    for (const std::string_view key : at.node.required)
      if (!keys.contains(key)) return reject(at, "required", key);
    for (const Dependency& dependency : at.node.dependencies) {
      if (!keys.contains(dependency.key)) continue;
      for (const std::string_view key : dependency.required)
        if (!keys.contains(key)) return reject(at, dependency.keyword, key);
      if (!check_in_place(at, dependency.schema)) return false;
    }
    return true;
  }

  bool check_unevaluated(const Visit& at, const Node& schema) {
    for (std::size_t i = 0; i < size_of(at.value); ++i) {
      if ((*at.evaluated)[i]) continue;
      if (at.value.is_array()) {
        if (!check(schema, at.value.as_array()[i])) return reject(at, "unevaluatedItems");
      } else if (const auto& [key, value] = at.value.as_object()[i]; !check(schema, value)) {
        return reject(at, "unevaluatedProperties", key);
      }
      at.mark(i);
    }
    return true;
  }

  bool check_references(const Visit& at) {
    for (const Node* target : at.node.references)
      if (!check_remembering(at, *target)) return false;
    for (const DynamicReference& reference : at.node.dynamic_references) {
      ++dynamic_lookups_;
      const auto outermost = std::ranges::find_if(
          scope_, [&](const Resource* resource) { return reference.targets.contains(resource); });
      const bool found = outermost != scope_.end();
      if (!check_in_place(at, found ? reference.targets.at(*outermost) : reference.fallback))
        return false;
    }
    return true;
  }

  bool check_remembering(const Visit& at, const Node& target) {
    if (steps_ < kStepsBeforeRemembering || at.evaluated != nullptr)
      return check_in_place(at, &target);
    const std::pair key(&target, &at.value);
    if (const auto known = verdicts_.find(key); known != verdicts_.end()) {
      if (known->second) failure_ = *known->second;
      return !known->second;
    }
    const std::size_t lookups_before = dynamic_lookups_;
    const bool valid = check(target, at.value);
    if (dynamic_lookups_ == lookups_before)
      verdicts_[key] = valid ? std::nullopt : std::optional(failure_);
    return valid;
  }

  std::size_t count_fitting(const Visit& at, const Nodes& branches, std::size_t enough) {
    std::size_t count = 0;
    for (const Node* branch : branches)
      if (check_in_place(at, branch) && ++count == enough) break;
    return count;
  }

  bool check_combinations(const Visit& at) {
    // Not as an anyOf, so that a failure names a keyword that the author wrote.
    if (at.node.is_nullable) return at.value.is_null() || check_in_place(at, at.node.any_of[0]);
    const Node& node = at.node;
    for (const Node* part : node.all_of)
      if (!check_in_place(at, part)) return false;
    // Every branch that fits counts towards what is evaluated.
    if (!node.any_of.empty() && count_fitting(at, node.any_of, at.evaluated ? SIZE_MAX : 1) == 0)
      return reject(at, "anyOf");
    return node.one_of.empty() || count_fitting(at, node.one_of, 2) == 1 || reject(at, "oneOf");
  }

  bool check_conditions(const Visit& at) {
    const Node& node = at.node;
    if (node.negated != nullptr && check(*node.negated, at.value)) return reject(at, "not");
    if (node.condition == nullptr) return true;
    return check_in_place(at,
                          check_in_place(at, node.condition) ? node.then_schema : node.else_schema);
  }

  std::map<const Node*, bool> void_formats_;
  std::vector<const Json*>* fixed_;
  std::vector<const Resource*> scope_;  // of each schema being checked, from the outermost
  Failure failure_{};                   // the latest
  std::size_t steps_ = 0;
  std::size_t dynamic_lookups_ = 0;
  std::map<std::pair<const Node*, const Json*>, std::optional<Failure>> verdicts_;
};

}  // namespace

std::optional<Failure> evaluate(const Node& schema, const Json& value,
                                std::vector<const Json*>* fixed) {
  return Evaluator(fixed).run(schema, value);
}

bool fits_own_keywords(const Node& schema, const Json& value) {
  return Evaluator(nullptr).run_own_keywords(schema, value);
}

}  // namespace needle::schema
