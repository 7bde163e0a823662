#include "needle/grammar/grammar.h"

#include <set>
#include <unordered_set>

#include "compile/compiler.h"
#include "heap_bytes.h"
#include "needle/formats/error.h"
#include "needle/grammar/schema/document.h"
#include "rules.h"

namespace needle::grammar {

std::size_t Rules::count_bytes() const {
  std::size_t total = heap_bytes(shapes) + heap_bytes(rules);
  std::unordered_set<const Dfa*> counted;
  const auto add_strings = [&](const Strings& strings) {
    total += strings.table_bytes();
    if (strings.has_dfa() && counted.insert(&strings.dfa()).second) total += strings.dfa().bytes();
  };
  for (const Rule& rule : rules) total += heap_bytes(rule.shapes);
  for (const Shape& shape : shapes) {
    if (const auto* strings = shape.as<Strings>()) add_strings(*strings);
    if (const auto* numbers = shape.as<Numbers>()) total += numbers->bytes();
    if (const auto* array = shape.as<ArrayShape>()) total += heap_bytes(array->prefix);
    if (const auto* object = shape.as<ObjectShape>()) {
      total += heap_bytes(object->fields);
      add_strings(object->keys);
      add_strings(object->required_keys);
      add_strings(object->shallow_keys);
    }
  }
  return total;
}

}  // namespace needle::grammar

namespace needle {

using grammar::RuleId;

namespace {

grammar::CallList call_list(std::vector<grammar::Literal> names, CallLimits limits) {
  if (names.empty()) limits = {0, 0};
  return {grammar::Strings(std::move(names)), {std::min(limits.least, limits.most), limits.most}};
}

// The rule for a tool's arguments, or kNone if there is no such tool.
RuleId arguments_of(const grammar::CallList& calls, std::string_view tool) {
  if (calls.names.is_empty()) return grammar::kNone;
  grammar::StateId state = 0;
  for (const char32_t c : schema::code_points(tool)) {
    state = calls.names.dfa().next(state, c);
    if (state == grammar::kNone) return grammar::kNone;
  }
  return calls.names.dfa().label(state);
}

}  // namespace

class Grammar::Builder {
 public:
  // Returns kNone if no value of `types` fits. `tool` is empty for a schema by itself.
  RuleId add(const std::string& tool, const Json& schema, schema::Types types) {
    const schema::Document document(schema);
    grammar::Compiler compiler(workspace_);
    const RuleId rule = compiler.compile(document.root(), types);

    for (const std::string& remark : document.remarks()) warn(tool, remark);
    for (const std::string& pointer : compiler.void_formats())
      warn(tool, pointer + "/format has no effect: the pattern contradicts it, and wins");
    for (const std::string& pointer : compiler.unsatisfiable_properties()) {
      warn(tool, pointer + " is never written, since no value can satisfy it");
      if (first_unsatisfiable_.empty()) first_unsatisfiable_ = place_of(tool) + ": " + pointer;
    }
    if (workspace_.rules.rules[rule].shapes.empty()) return grammar::kNone;
    for (const auto& [pointer, keyword] : compiler.gaps()) {
      grammar_.unenforced_.push_back({tool, pointer, std::string(keyword)});
      warn(tool, fmt::format("{}/{} is not enforced while decoding, but checked afterwards",
                             pointer, keyword));
    }
    return rule;
  }

  void leave_out(const std::string& tool, const std::string& reason) {
    grammar_.left_out_.push_back(tool);
    grammar_.reasons_[tool] = reason;
    warn(tool, "left out, since " + reason);
  }

  Grammar for_tools(std::span<const Tool> tools, CallLimits limits, bool skips_unreadable) {
    std::vector<grammar::Literal> names;
    std::optional<Error> first_error;
    for (const Tool& tool : tools) {
      try {
        const RuleId arguments = add(tool.name, tool.parameters, schema::kObject);
        if (arguments == grammar::kNone)
          leave_out(tool.name, "no arguments can satisfy its schema");
        else
          names.push_back({tool.name, arguments});
      } catch (const Error& error) {
        if (!first_error)
          first_error.emplace(fmt::format("{}: {}", place_of(tool.name), error.what()));
        if (!skips_unreadable) throw Error(*first_error);
        leave_out(tool.name, error.what());
      }
    }
    if (names.empty() && first_error) throw Error(*first_error);
    if (names.empty() && !tools.empty())
      fail("{}: no arguments can satisfy its schema{}, so there is no tool to call{}",
           place_of(tools[0].name), tools.size() > 1 ? ", or any other tool's" : "", hint());
    return finish(call_list(std::move(names), limits));
  }

  void warn(const std::string& tool, const std::string& text) {
    grammar_.warnings_.push_back(tool.empty() ? text : place_of(tool) + ": " + text);
    grammar_.warned_tools_.push_back(tool);
  }

  Grammar finish(std::variant<RuleId, grammar::CallList> start) {
    workspace_.rules.shapes.shrink_to_fit();
    const auto rules = std::make_shared<const grammar::Rules>(std::move(workspace_.rules));
    grammar_.root_ = std::make_shared<const grammar::Root>(
        grammar::Root{rules, rules->count_bytes(), std::move(start)});
    return std::move(grammar_);
  }

  // For the end of an error, which leaves no warnings to read.
  std::string hint() const {
    return first_unsatisfiable_.empty() ? "" : " (see " + first_unsatisfiable_ + ")";
  }

  static std::string place_of(const std::string& tool) { return "tool " + Json(tool).dump(); }

 private:
  Grammar grammar_;
  grammar::Workspace workspace_;
  std::string first_unsatisfiable_;
};

Grammar Grammar::for_tools(std::span<const Tool> tools, CallLimits limits) {
  return Builder().for_tools(tools, limits, false);
}

Grammar Grammar::for_readable_tools(std::span<const Tool> tools, CallLimits limits) {
  return Builder().for_tools(tools, limits, true);
}

std::optional<std::string> Grammar::why_left_out(const std::string& tool) const {
  const auto found = reasons_.find(tool);
  return found != reasons_.end() ? std::optional(found->second) : std::nullopt;
}

Grammar Grammar::for_schema(const Json& schema) {
  Builder builder;
  const RuleId root = builder.add("", schema, schema::kAnyType);
  if (root == grammar::kNone) builder.warn("", "no value can satisfy the schema");
  return builder.finish(root);
}

Grammar Grammar::only(std::span<const std::string> tools, CallLimits limits) const {
  const auto* calls = std::get_if<grammar::CallList>(&root_->start);
  std::set<std::string_view> kept;
  std::vector<grammar::Literal> names;
  for (const std::string& tool : tools) {
    const RuleId arguments = calls != nullptr ? arguments_of(*calls, tool) : grammar::kNone;
    if (arguments != grammar::kNone && kept.insert(tool).second) names.push_back({tool, arguments});
  }

  Grammar subset;
  subset.root_ = std::make_shared<const grammar::Root>(
      grammar::Root{root_->rules, root_->rule_bytes, call_list(std::move(names), limits)});
  for (const Unenforced& keyword : unenforced_)
    if (kept.contains(keyword.tool)) subset.unenforced_.push_back(keyword);
  for (std::size_t i = 0; i < warnings_.size(); ++i) {
    if (!kept.contains(warned_tools_[i])) continue;
    subset.warnings_.push_back(warnings_[i]);
    subset.warned_tools_.push_back(warned_tools_[i]);
  }
  return subset;
}

std::size_t Grammar::bytes() const {
  using grammar::heap_bytes;
  std::size_t total = grammar::shared_block_bytes<grammar::Root>() +
                      grammar::shared_block_bytes<grammar::Rules>() + root_->rule_bytes;
  if (const auto* calls = std::get_if<grammar::CallList>(&root_->start))
    total += calls->names.table_bytes() + calls->names.dfa().bytes();

  total += heap_bytes(unenforced_);
  for (const auto& [tool, pointer, keyword] : unenforced_)
    total += heap_bytes(tool) + heap_bytes(pointer) + heap_bytes(keyword);
  for (const auto* texts : {&left_out_, &warnings_, &warned_tools_}) {
    total += heap_bytes(*texts);
    for (const std::string& text : *texts) total += heap_bytes(text);
  }
  constexpr std::size_t kMapNode =
      grammar::block_bytes(4 * sizeof(void*) + 2 * sizeof(std::string));
  for (const auto& [tool, reason] : reasons_)
    total += kMapNode + heap_bytes(tool) + heap_bytes(reason);
  return total;
}

bool Grammar::is_empty() const {
  const auto* rule = std::get_if<RuleId>(&root_->start);
  return rule != nullptr && *rule == grammar::kNone;
}

}  // namespace needle
