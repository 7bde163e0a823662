#include "needle/grammar/grammar.h"

#include "compile/compiler.h"
#include "needle/formats/error.h"
#include "needle/grammar/schema/document.h"

namespace needle {

using grammar::RuleId;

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
    if (names.empty()) limits = {0, 0};
    return finish(grammar::CallList{grammar::Strings(std::move(names)),
                                    {std::min(limits.least, limits.most), limits.most}});
  }

  void warn(const std::string& tool, const std::string& text) {
    grammar_.warnings_.push_back(tool.empty() ? text : place_of(tool) + ": " + text);
  }

  Grammar finish(std::variant<RuleId, grammar::CallList> root) {
    workspace_.rules.root = std::move(root);
    grammar_.rules_ = std::make_shared<const grammar::Rules>(std::move(workspace_.rules));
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

bool Grammar::is_empty() const {
  const auto* root = std::get_if<RuleId>(&rules_->root);
  return root != nullptr && *root == grammar::kNone;
}

}  // namespace needle
