#include "needle/data/sentences.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "values.h"

namespace needle::data {
namespace {

using Kind = Template::Kind;

class TemplateParser {
 public:
  explicit TemplateParser(std::string_view text) : rest_(text) {}

  // Up to `closing`, or with 0 to the end. A semicolon parts only what is in round brackets.
  Template group(char closing, std::size_t depth) {
    check_range("the depth of brackets", depth, 0, Template::kMaxDepth);
    Template all{Kind::choice};
    all.parts.emplace_back();
    while (!rest_.empty()) {
      const char c = next();
      if (c == closing && closing != 0) {
        if (closing == ']') all.parts.emplace_back();
        return all;
      }
      if (c == '|' || (c == ';' && closing == ')')) {
        const Kind kind = c == '|' ? Kind::choice : Kind::any_order;
        if (all.parts.size() > 1 && all.kind != kind)
          fail("has | and ; in one pair of brackets; add a pair");
        all.kind = kind;
        all.parts.emplace_back();
      } else {
        add_item(c, all.parts.back().parts, depth);
      }
    }
    if (closing != 0) fail("lacks a closing {}", closing);
    return all;
  }

 private:
  char next() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string name_until(char closing) {
    const std::size_t end = rest_.find(closing);
    if (end == rest_.npos) fail("lacks a closing {}", closing);
    std::string name(trimmed(rest_.substr(0, end)));
    rest_.remove_prefix(end + 1);
    return name;
  }

  void add_item(char c, std::vector<Template>& items, std::size_t depth) {
    if (c == '(' || c == '[') {
      items.push_back(group(c == '(' ? ')' : ']', depth + 1));
      if (c == '(' && rest_.starts_with('{'))
        fail("has a tag after brackets; write {{NAME}} alone, and list its words under [values]");
    } else if (c == '<') {
      items.push_back({Kind::rule, name_until('>')});
    } else if (c == '{') {
      const std::string name = name_until('}');
      items.push_back(
          {Kind::slot, name.substr(name.find(':') + 1), name.substr(0, name.find(':'))});
    } else if (c == ')' || c == ']' || c == '}' ||
               (c == '$' && !rest_.empty() && rest_[0] >= 'a' && rest_[0] <= 'z')) {
      fail(R"(has a stray {0}; a slot is {{NAME}}, and the character itself is \{0})", c);
    } else if (c == ':' && depth > 0 && !rest_.empty() && rest_[0] >= 'a' && rest_[0] <= 'z') {
      fail(R"(has a substitution; give WORDS -> VALUE under [values], or write the colon as \:)");
    } else {
      if (items.empty() || items.back().kind != Kind::text) items.push_back({Kind::text});
      items.back().text += c == '\\' && !rest_.empty() ? next() : c;
    }
  }

  std::string_view rest_;
};

// Entries are parted by the bars outside brackets. Each is a template, which may end in "-> VALUE".
std::vector<ListedValue> values_in(std::string_view text) {
  std::vector<ListedValue> values;
  int depth = 0;
  for (std::size_t start = 0, end = 0; end <= text.size(); ++end) {
    const char c = end < text.size() ? text[end] : '|';
    depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
    if (c == '\\' && end + 1 < text.size()) ++end;
    if (c != '|' || (depth > 0 && end < text.size())) continue;
    const std::string_view entry = text.substr(start, end - start);
    start = end + 1;
    const std::size_t arrow = entry.find("->");
    const std::string_view words = trimmed(entry.substr(0, arrow));
    if (words.empty()) fail("has an empty value");
    values.push_back({Template::parse(words), std::nullopt, range_in(words).value_or(Json())});
    if (arrow != entry.npos) values.back().value = trimmed(entry.substr(arrow + 2));
  }
  return values;
}

// "[name]" or "[name {...}]". Any other line in square brackets is a sentence with optional parts.
bool is_heading(std::string_view line) {
  if (!line.starts_with('[') || !line.ends_with(']')) return false;
  const std::size_t close = line.find(']');
  const std::size_t brace = line.find('{');
  return close + 1 == line.size() ||
         (brace < close && trimmed(line.substr(brace + 1)).starts_with('"'));
}

Section section_for(std::string_view heading, std::span<const Tool> tools) {
  const std::string_view inside = heading.substr(1, heading.size() - 2);
  const std::size_t brace = std::min(inside.find('{'), inside.size());
  const std::string_view name = trimmed(inside.substr(0, brace));
  if (trimmed(inside) == "decline") return {std::string(heading), nullptr, Json::Object()};
  const auto tool = std::ranges::find(tools, name, &Tool::name);
  if (tool == tools.end())
    fail("found [{:.60}]; expected the name of a tool, decline, values or rules", name);
  return {std::string(heading), &*tool,
          brace < inside.size()
              ? within("the arguments", [&] { return Json::parse(inside.substr(brace)); })
              : Json::Object()};
}

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (std::string_view(R"(()[]{}<|\$)").find(c) != std::string_view::npos) out += '\\';
    out += c == '\n' ? ' ' : c;
  }
  return out;
}

// A required flag gets a section for each of its values, as the verb usually says which.
std::string starter_sections(const Tool& tool, std::string& values) {
  std::vector<Json> fixed{Json::Object()};
  std::string slots;
  std::string needs_json;
  for (const Argument& argument : arguments_of(tool)) {
    const Json schema = resolved(*argument.schema, tool.parameters);
    const std::string slot =
        fmt::format("{} {{{}}}", escaped(spoken_name(argument.name)), argument.name);
    if (has_type(schema, "boolean") && argument.is_required && fixed.size() == 1) {
      fixed = {Json::Object{{argument.name, true}}, Json::Object{{argument.name, false}}};
      continue;
    }
    if (Random random(0); !ValueDrawer{random, tool.parameters}.draw(schema)) {
      if (!argument.is_required) {
        values += fmt::format("# {}.{} = ... (optional; no sentence has it yet)\n", tool.name,
                              argument.name);
        continue;
      }
      const Json* items = schema.find("items");
      const Json item = items != nullptr ? resolved(*items, tool.parameters) : schema;
      const bool is_text = has_type(item, "string");
      if (is_text || has_type(item, "boolean"))
        values += fmt::format("{}.{} = {}\n", tool.name, argument.name,
                              is_text ? "this | that | the other" : "yes -> true | no -> false");
      else
        needs_json = argument.name;
    }
    slots += argument.is_required ? " " + slot : " [" + slot + "]";
  }
  if (!needs_json.empty())
    return fmt::format("\n# [{} {{\"{}\": ...}}] needs that argument as JSON in its heading.\n",
                       tool.name, needs_json);
  std::string text;
  for (const Json& arguments : fixed) {
    const Json::Object& flags = arguments.as_object();
    text += fmt::format(
        "\n[{}{}]\n<please> {}{}{}\n", tool.name, flags.empty() ? "" : " " + arguments.dump(),
        escaped(spoken_name(tool.name)),
        flags.empty()
            ? ""
            : fmt::format(" {} {}", escaped(spoken_name(flags[0].key)), flags[0].value.dump()),
        slots);
  }
  return text;
}

}  // namespace

Template Template::parse(std::string_view text) { return TemplateParser(text).group(0, 0); }

SentenceFile::SentenceFile(std::string_view text, std::span<const Tool> all_tools)
    : tools(all_tools) {
  enum class Place { top, sentences, value_lists, rule_list } place = Place::top;
  const auto read_line = [&](std::string_view line, std::size_t number) {
    const std::size_t equals = line.find('=');
    const std::string name(trimmed(line.substr(0, equals)));
    const bool defines = equals != line.npos && name.find_first_of(" ([{<\\") == name.npos;
    if (line == "[values]" || line == "[rules]") {
      place = line == "[values]" ? Place::value_lists : Place::rule_list;
    } else if (is_heading(line)) {
      place = Place::sentences;
      Section section = section_for(line, tools);
      const auto same = std::ranges::find(sections, section.heading, &Section::heading);
      if (same == sections.end()) return sections.push_back(std::move(section));
      std::rotate(same, same + 1, sections.end());
    } else if (place == Place::sentences && !defines) {
      // Rhasspy has a line that starts with an optional part start with a backslash.
      sections.back().sentences.push_back(
          {number, Template::parse(line.substr(line.starts_with("\\[") ? 1 : 0))});
    } else if (place == Place::top || !defines) {
      fail("found '{:.60}'; expected {}", line,
           place == Place::top ? "a section, such as [TOOL]" : "NAME = ...");
    } else if (place == Place::value_lists
                   ? !values.emplace(name, values_in(line.substr(equals + 1))).second
                   : !rules.emplace(name, Template::parse(trimmed(line.substr(equals + 1))))
                          .second) {
      fail("{:.60} is defined twice", name);
    }
  };
  for (std::size_t number = 1, start = 0, end = 0; start < text.size(); start = end + 1, ++number) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view whole = text.substr(start, end - start);
    const std::string_view line = trimmed(whole.substr(0, whole.find(" # ")));
    if (!line.empty() && !line.starts_with('#') && !line.starts_with(';'))
      within(fmt::format("line {}", number), [&] { read_line(line, number); });
  }
}

std::string starter_file(std::span<const Tool> tools) {
  std::string text =
      "# Replace each sentence with ten or so that your users would say, and each value with real "
      "ones.\n"
      "# (a|b) is a choice, [a] is optional, {name} is an argument, and <name> is a rule.\n";
  std::string values;
  for (const Tool& tool : tools) text += starter_sections(tool, values);
  return text + "\n[decline]\n(tell me a joke|thank you|who are you)\n\n[values]\n" + values +
         "\n[rules]\nplease = [please|can you|could you]\n";
}

}  // namespace needle::data
