#include "expansion.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/grammar/validator.h"

namespace needle::data {
namespace {

using Kind = Template::Kind;

std::string single_spaced(std::string_view text) {
  std::string out;
  for (const char c : trimmed(text)) {
    if (out.ends_with(' ') && (c == ' ' || c == ',')) out.pop_back();
    out += c;
  }
  return out;
}

std::string shown(const Json& value) {
  return value.is_string() ? "'" + value.as_string() + "'" : value.dump();
}

// One random way through a sentence. Each value is drawn first, and then put into words.
class Expansion {
 public:
  Expansion(const Scene& scene, const Section& section, bool is_plain = false)
      : scene_(scene),
        section_(section),
        arguments_(section.tool != nullptr ? arguments_of(*section.tool) : std::vector<Argument>()),
        is_plain_(is_plain) {}

  std::optional<Draft> of(const Template& sentence) {
    std::string text;
    add(sentence, text, 0);
    if (work_ > kMostWork || trimmed(text).empty()) return std::nullopt;
    if (section_.tool == nullptr) return Draft{single_spaced(text), {}, {"no tool fits"}};

    Json values = Json::Object();
    std::vector<std::string> reasons;
    for (const Argument& argument : arguments_) {
      if (const auto slot = slots_.find(argument.name); slot != slots_.end()) {
        const auto& [value, words] = slot->second;
        values.set(argument.name, value);
        if (words != (value.is_string() ? value.as_string() : value.dump()))
          reasons.push_back(fmt::format("'{}' -> {} {}", words, argument.name, shown(value)));
      } else if (const Json* fixed = section_.fixed.find(argument.name)) {
        values.set(argument.name, *fixed);
      }
    }
    return Draft{single_spaced(text),
                 {Json::Object{{"name", section_.tool->name}, {"arguments", std::move(values)}}},
                 reasons};
  }

  void check_names(const Template& sentence) {
    for (const auto& [name, value] : section_.fixed.as_object()) schema_of(name);
    std::set<std::string> seen;
    for (std::vector<const Template*> left{&sentence}; !left.empty();) {
      const Template& part = *left.back();
      left.pop_back();
      for (const Template& inner : part.parts) left.push_back(&inner);
      if (part.kind == Kind::rule && seen.insert(part.text).second)
        left.push_back(&rule_named(part.text));
      if (part.kind == Kind::slot) check_values(part);
    }
  }

 private:
  static constexpr std::size_t kMostWork = 4096;  // in parts visited and bytes written

  void add(const Template& part, std::string& text, std::size_t depth) {
    work_ += 1 + part.text.size() + (depth > 4 * Template::kMaxDepth ? kMostWork : 0);
    if (work_ > kMostWork) return;
    if (part.kind == Kind::text) {
      text += part.text;
    } else if (part.kind == Kind::rule) {
      add(rule_named(part.text), text, depth + 1);
    } else if (part.kind == Kind::slot) {
      if (!slots_.contains(part.text)) slots_.emplace(part.text, draw(part, depth));
      text += slots_.at(part.text).words;
    } else if (part.kind == Kind::choice) {
      const bool is_left_out =
          is_plain_ && depth > 0 && trimmed(text).empty() && part.parts.back().parts.empty();
      if (!is_left_out) add(scene_.random.pick(part.parts), text, depth + 1);
    } else {
      std::vector<const Template*> order;
      for (const Template& inner :
           std::span(part.parts).first(std::min(part.parts.size(), kMostWork)))
        order.push_back(&inner);
      for (std::size_t i = 0; i < order.size(); ++i) {
        if (part.kind == Kind::any_order)
          std::swap(order[i], order[i + scene_.random.below(order.size() - i)]);
        add(*order[i], text, depth + 1);
        if (part.kind == Kind::any_order) text += ' ';
      }
    }
  }

  const Template& rule_named(const std::string& name) const {
    const auto rule = scene_.file.rules.find(name);
    if (rule == scene_.file.rules.end()) fail("<{:.60}> is not under [rules]", name);
    return rule->second;
  }

  Json schema_of(const std::string& name) const {
    if (section_.tool == nullptr) return Json::Object{{"type", "string"}};
    const auto argument = std::ranges::find(arguments_, name, &Argument::name);
    if (argument == arguments_.end())
      fail("{} has no argument '{:.60}'", section_.tool->name, name);
    return resolved(*argument->schema, section_.tool->parameters);
  }

  // Null if the file has none for the slot.
  const std::vector<ListedValue>* list_for(const Template& slot) const {
    const auto& lists = scene_.file.values;
    auto list =
        lists.find((section_.tool != nullptr ? section_.tool->name : "decline") + "." + slot.list);
    if (list == lists.end()) list = lists.find(slot.list);
    return list != lists.end() ? &list->second : nullptr;
  }

  ValueDrawer drawer() const {
    return {scene_.random, section_.tool != nullptr ? section_.tool->parameters : section_.fixed,
            scene_.is_english, scene_.today.value_or(std::chrono::sys_days())};
  }

  void check_values(const Template& slot) {
    const std::vector<ListedValue>* list = list_for(slot);
    draw(slot, 0);
    if (list == nullptr) return;
    Json schema = schema_of(slot.text);
    for (const char* key : {"$defs", "definitions"})
      if (const Json* definitions = drawer().root.find(key)) schema.set(key, *definitions);
    const Validator validator(schema);
    for (const ListedValue& listed : *list) {
      work_ = 0;
      const Drawn drawn = say(listed, schema, 0);
      if (const auto violation =
              listed.range.is_null() ? validator.validate(drawn.value) : std::nullopt)
        fail("the value '{:.60}' does not fit {}: {}", drawn.words, slot.text, violation->message);
    }
  }

  Drawn draw(const Template& slot, std::size_t depth) {
    const Json schema = schema_of(slot.text);
    if (const std::vector<ListedValue>* list = list_for(slot))
      return say(scene_.random.pick(*list), schema, depth);
    if (const std::optional<Json> range = range_in(slot.list))
      return say({.range = *range}, schema, depth);
    if (std::optional<Drawn> drawn = slot.list == slot.text ? drawer().draw(schema) : std::nullopt)
      return *drawn;
    fail(
        "{{{0:.60}}} needs a line under [values], such as `{0:.60} = this | that` or `{0:.60} = "
        "yes -> true | no -> false`",
        slot.list);
  }

  // A listed value is read as JSON, unless the argument is text. For an array it may be one item.
  Drawn say(const ListedValue& listed, const Json& schema, std::size_t depth) {
    const Json* items = has_type(schema, "array") ? schema.find("items") : nullptr;
    const Json item = items != nullptr ? resolved(*items, drawer().root) : schema;
    const Json* options = item.find("enum");
    const bool is_text =
        has_type(item, "string") || (item.find("type") == nullptr &&
                                     (options == nullptr || options->dump().starts_with("[\"")));
    std::string words;
    add(listed.words, words, depth + 1);
    const std::string text = listed.value.value_or(single_spaced(words));
    Drawn drawn{text, single_spaced(words)};
    if (!listed.range.is_null()) {
      drawn = drawer().draw(listed.range).value_or(drawn);
      if (has_type(item, "string")) drawn.value = drawn.value.dump();
    } else if (!is_text || (items != nullptr && text.starts_with('['))) {
      try {
        drawn.value = Json::parse(text);
      } catch (const Error&) {
        fail(
            "found the value '{:.60}'; expected JSON, such as 5 or false, as its argument is no "
            "text",
            text);
      }
    }
    if (has_type(schema, "array") && !drawn.value.is_array())
      drawn.value = Json::Array{drawn.value};
    return drawn;
  }

  const Scene& scene_;
  const Section& section_;
  std::vector<Argument> arguments_;
  bool is_plain_;
  std::map<std::string, Drawn> slots_;
  std::size_t work_ = 0;
};

}  // namespace

std::string Draft::reasoning() const {
  std::string tools;
  for (const Json& call : answers)
    tools += (tools.empty() ? "use " : ", ") + call.at("name").as_string();
  return fmt::format("{}{}{}.", tools, tools.empty() || reasons.empty() ? "" : "; ",
                     fmt::join(reasons, "; "));
}

std::optional<Draft> expand_sentence(const Scene& scene, const Section& section,
                                     const Template& sentence, bool is_plain) {
  return Expansion(scene, section, is_plain).of(sentence);
}

void check_names(const Scene& scene, const Section& section, const Template& sentence) {
  Expansion(scene, section).check_names(sentence);
}

}  // namespace needle::data
