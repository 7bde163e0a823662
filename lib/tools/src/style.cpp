#include "style.h"

#include <map>
#include <set>

#include <fmt/format.h>

#include "needle/guard/guard.h"

namespace needle {
namespace {

// Tools whose names would be the same are all numbered.
std::vector<std::string> snake_names(std::span<const Tool> tools) {
  std::vector<std::string> names;
  std::multiset<std::string> taken;
  for (const Tool& tool : tools) taken.insert(names.emplace_back(snake_case(tool.name)));
  std::map<std::string, std::size_t> last_number;
  for (std::string& name : names) {
    if (std::next(taken.lower_bound(name)) == taken.upper_bound(name)) continue;
    const std::string stem = name;
    do name = fmt::format("{}_{}", stem, ++last_number[stem]);
    while (taken.contains(name));
    taken.insert(name);
  }
  return names;
}

// Every key stays where it was written.
void show_as_vendor(ShownTool& shown) {
  Tool& tool = shown.tool;
  Json declared = Json::parse(tool.declared.empty() ? tool.rendered : tool.declared);
  declared.set("name", tool.name);
  // Flat parameters have no "properties" to rename.
  if (const Json* given = declared.find("parameters"); given && given->find("properties")) {
    Json parameters = *given;
    KeyMap::apply(parameters, {.renames = true});
    declared.set("parameters", std::move(parameters));
    shown.keys = KeyMap::apply(tool.parameters, {.renames = true});
  }
  tool.rendered = declared.dump();
}

void show_tidy(ShownTool& shown, bool renames) {
  Tool& tool = shown.tool;
  inline_references(tool.parameters);
  shown.keys = KeyMap::apply(tool.parameters, {.renames = renames, .relaxes = true});
  const Json given = Json::parse(tool.rendered);
  Json declared = Json::Object{{"name", tool.name}};
  if (const Json* description = given.find("description"))
    declared.set("description", *description);
  declared.set("parameters", tidy_schema(tool.parameters));
  tool.rendered = declared.dump();
}

}  // namespace

std::vector<ShownTool> show_tools(std::span<const Tool> tools, ToolStyle style, int generation) {
  const bool renames = style != ToolStyle::verbatim && generation >= 3;
  const std::vector<std::string> names = renames ? snake_names(tools) : std::vector<std::string>();
  std::vector<ShownTool> all;
  for (const Tool& tool : tools) {
    ShownTool& shown = all.emplace_back(ShownTool{.tool = tool, .takes_date = takes_date(tool)});
    if (renames) shown.tool.name = names[all.size() - 1];
    if (style == ToolStyle::tidy)
      show_tidy(shown, renames);
    else if (renames)
      show_as_vendor(shown);
  }
  return all;
}

}  // namespace needle
