// Tool lists as people have them. The files are in test/data/reports.
#include <cctype>

#include <fmt/format.h>

#include "grammar/support.h"
#include "needle/formats/io/file.h"
#include "needle/grammar/schema/pcre.h"
#include "needle/grammar/validator.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle::test {
namespace {

ToolList reported(const std::string& name) {
  return read_tool_text(read_text_file(project_path("test/data/reports/tools/" + name + ".json")));
}

// Whether the grammar writes the call. The validator must accept all that it writes.
bool accepts(const std::vector<Tool>& tools, std::string_view name, std::string_view arguments) {
  const std::string calls = fmt::format(R"([{{"name":"{}","arguments":{}}}])", name, arguments);
  const bool written = writes(Grammar::for_tools(tools), calls);
  if (written) CHECK_FALSE(validate_calls(Json::parse(calls), tools));
  return written;
}

std::string warnings_of(const std::vector<Tool>& tools) {
  return Json(Grammar::for_tools(tools).warnings()).dump();
}

TEST_CASE("the reported lists take their calls") {
  CHECK(accepts(reported("nullable").tools, "log_parcel", R"({"sender":null,"kilos":2})"));
  CHECK(accepts(reported("free-object").tools, "post_event", R"({"payload":{"door":"open"}})"));
  CHECK(accepts(reported("nested-defs").tools, "find_notes", R"({"rules":[{"tag":"a"}]})"));
  CHECK(accepts(reported("ref-with-slash").tools, "add_stock", R"({"box":{"sku":"a"}})"));
  CHECK(accepts(reported("gemini").tools, "open_room", R"({"room":101})"));
  CHECK_FALSE(accepts(reported("gemini").tools, "open_room", R"({"room":102})"));
}

TEST_CASE("a pattern wins over a format that it contradicts") {
  const std::vector<Tool> tools = reported("time-with-pattern").tools;
  CHECK(accepts(tools, "book_court", R"({"at":"18:15"})"));
  CHECK_FALSE(accepts(tools, "ring_bell", R"({"at":"18:15"})"));
  CHECK_THAT(warnings_of(tools), mentions("/properties/at/format has no effect"));
  CHECK(Validator(Json::parse(R"({"format":"date","pattern":"^2"})")).validate("2"));
}

TEST_CASE("a warning names every property that no value can satisfy") {
  CHECK_THAT(warnings_of(reported("enum-beside-array").tools), mentions("/properties/sort_keys"));
  const std::string warnings = warnings_of(parse_tools(R"({"name":"t","parameters":{"properties":{
      "fine":{"properties":{"inner":{"type":"integer","minimum":2,"maximum":1}}},
      "empty":{"enum":[]}}}})"));
  CHECK_THAT(warnings, mentions("/properties/fine/properties/inner is never written"));
  CHECK_THAT(warnings, mentions("/properties/empty is never written"));
  CHECK_THAT(warnings, !mentions("/properties/fine is"));
  CHECK_THROWS_WITH(warnings_of(parse_tools(R"({"name":"t","parameters":{
      "properties":{"a":{"enum":[]}},"required":["a"]}})")),
                    mentions("/properties/a"));
}

TEST_CASE("local times need no offset") {
  std::vector<Tool> tools = reported("local-times").tools;
  CHECK_FALSE(accepts(tools, "water_lawn", R"({"start":"06:30:00"})"));
  for (Tool& tool : tools) allow_local_times(tool.parameters);
  CHECK(accepts(tools, "water_lawn", R"({"start":"06:30:00"})"));
  CHECK(accepts(tools, "water_lawn", R"({"start":"06:30:00+01:00"})"));
  CHECK_FALSE(accepts(tools, "water_lawn", R"({"start":"24:30:00"})"));
  CHECK(accepts(tools, "add_visit", R"({"when":"2027-01-05T07:30:00"})"));
  CHECK(accepts(tools, "add_visit", R"({"when":"2027-01-05T07:30:00Z"})"));

  Json schema = Json::parse(R"({"$defs":{"enum":{"format":"time"}},"const":{"format":"time"}})");
  allow_local_times(schema);
  CHECK(schema.dump() == R"({"$defs":{"enum":{"format":"iso-time"}},"const":{"format":"time"}})");
}

TEST_CASE("a nullable value is refused by the keyword that it breaks") {
  const auto violation = Validator(Json::parse(R"({"maximum":1,"nullable":true})")).validate(2);
  CHECK(violation.value().keyword == "maximum");
}

TEST_CASE("a reference that could mean either of two definitions is refused") {
  CHECK_THROWS_WITH(Validator(Json::parse(R"({"properties":{"a":{"$ref":"#/$defs/T"},
      "b":{"$defs":{"T":{"const":1}}},"c":{"$defs":{"T":{"const":2}}}}})")),
                    mentions("/properties/a/$ref"));
}

TEST_CASE("POSIX classes agree with the C library") {
  const std::pair<const char*, int (*)(int)> classes[] = {
      {"alnum", isalnum}, {"alpha", isalpha}, {"blank", isblank}, {"cntrl", iscntrl},
      {"digit", isdigit}, {"graph", isgraph}, {"lower", islower}, {"print", isprint},
      {"punct", ispunct}, {"space", isspace}, {"upper", isupper}, {"xdigit", isxdigit}};
  for (const auto& entry : classes) {
    const schema::Pattern pattern(fmt::format("[[:{}:]]", entry.first));
    for (int c = 0; c < 128; ++c) {
      CAPTURE(entry.first, c);
      CHECK(pattern.search(std::string(1, static_cast<char>(c))) == (entry.second(c) != 0));
    }
  }
  CHECK_THROWS_WITH(schema::Pattern("[[:alfa:]]"), mentions("not a POSIX class"));
}

TEST_CASE("an entry that is no function is skipped, with a warning") {
  CHECK_THROWS_WITH(read_tool_text(R"([{"type":"web_search"}])"), mentions("the list has none"));
  CHECK_THAT(reported("gemini").warnings.at(0), mentions("googleSearch"));
  for (const char* entry : {
           R"({"code_execution":{},"function_declarations":null})",
           R"({"functionDeclarations":[],"urlContext":{}})",
           R"({"type":"file_search","vector_store_ids":["a"]})",
           R"({"type":"custom","name":"sql","description":"d"})",
           R"({"type":"custom","custom":{"name":"sql"}})",
           R"({"type":"text_editor_20250124","name":"str_replace_editor"})",
       }) {
    CAPTURE(entry);
    const ToolList list = read_tool_text(
        fmt::format(R"([{},{{"type":"custom","name":"f","input_schema":{{}}}}])", entry));
    CHECK(list.tools.size() == 1);
    CHECK(list.unreadable.empty());
    CHECK(list.warnings.size() == 1);
  }
  for (const char* entry : {"{}", R"({"type":"function"})", R"({"type":"object"})",
                            R"({"parameters":{}})", R"({"f":{"parameters":{}}})"})
    CHECK(read_tool_text(entry).unreadable.size() == 1);
}

TEST_CASE("one page of an MCP list gets a warning") {
  const std::string page = R"({"result":{"tools":[{"name":"a"}],"nextCursor":"2"}})";
  CHECK_THAT(read_tool_text(page).warnings.at(0), mentions("nextCursor"));
  CHECK(read_tool_text(page + R"({"tools":[{"name":"b"}],"nextCursor":null})").warnings.empty());
}

TEST_CASE("tools may come as jq prints them") {
  CHECK(parse_tools("{\n  \"name\": \"a}\"\n}\n{\n  \"name\": \"b\"\n}\n").size() == 2);
}

TEST_CASE("the model does not see null padding") {
  const auto shown = [](const std::string& parameters) {
    return parse_tools(R"({"name":"t","parameters":)" + parameters + "}")[0].rendered;
  };
  CHECK(shown(R"({"properties":{"a":{"items":{"properties":{"b":null,"c":{"enum":null}}}}}})") ==
        shown(R"({"properties":{"a":{"items":{"properties":{"c":{}}}}}})"));
  CHECK(shown(R"({"a":{"type":"str","default":null},"b":null})") ==
        shown(R"({"a":{"type":"str"}})"));
  CHECK_THAT(shown(R"({"properties":{"a":{"default":null}}})"), mentions(R"("default":null)"));
}

}  // namespace
}  // namespace needle::test
