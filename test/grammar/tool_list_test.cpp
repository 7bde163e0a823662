#include "needle/grammar/tool_list.h"

#include "support/catch.h"

namespace needle {
namespace {

TEST_CASE("every wrapper gives the same tool") {
  const std::string schema = R"({"type":"object","properties":{"n":{"minimum":1.0}}})";
  const auto tool = [&](const std::string& key) {
    return R"({"name":"t","description":"é",")" + key + "\":" + schema + R"(,"strict":true})";
  };
  for (const std::string& list : {
           tool("parameters"),
           "[" + tool("input_schema") + "]",
           R"([{"type":"function","function":)" + tool("parameters") + "}]",
           R"({"jsonrpc":"2.0","id":1,"result":{"tools":[)" + tool("inputSchema") + "]}}",
           R"([{"functionDeclarations":[)" + tool("parametersJsonSchema") + "]}]",
       }) {
    CAPTURE(list);
    const std::vector<Tool> tools = parse_tools(list);
    REQUIRE(tools.size() == 1);
    CHECK(tools[0].parameters.dump() == schema);
    CHECK(tools[0].rendered == R"({"name":"t","description":"é","parameters":)" + schema + "}");
  }
}

TEST_CASE("a tool is rendered in its own order, unless a key is renamed") {
  CHECK(parse_tools(R"({"parameters":{},"name":"t"})")[0].rendered ==
        R"({"parameters":{},"name":"t"})");
  CHECK(parse_tools(R"({"description":"d","input_schema":{},"name":"t"})")[0].rendered ==
        R"({"name":"t","description":"d","parameters":{}})");
}

TEST_CASE("a field that is given as a type's name may be called as a keyword is") {
  const auto schema_of = [](const std::string& parameters) {
    return parse_tools(R"({"name":"t","parameters":)" + parameters + "}")[0].parameters.dump();
  };
  CHECK(schema_of(R"({"title":"str","n":"int"})") ==
        R"({"type":"object","properties":{"title":{"type":"str"},"n":{"type":"int"}}})");
  for (const char* schema : {R"({"type":"object","default":"none"})", R"({"type":"string"})"})
    CHECK(schema_of(schema) == schema);
}

TEST_CASE("flat parameters are told from a schema") {
  const auto is_wrapped = [](const std::string& parameters) {
    return parse_tools(R"({"name":"t","parameters":)" + parameters + "}")[0].parameters.dump() ==
           R"({"type":"object","properties":)" + parameters + "}";
  };
  CHECK(is_wrapped("{}"));
  CHECK(is_wrapped(R"({"city":{"type":"string"}})"));
  CHECK(is_wrapped(R"({"type":{"type":"string"}})"));
  CHECK(is_wrapped(R"({"items":{"type":"array","required":true}})"));
  CHECK(is_wrapped(R"({"items":{"type":"array"}})"));
  CHECK_FALSE(is_wrapped(R"({"type":"object"})"));
  CHECK(parse_tools(R"({"name":"t","parameters":{"$ref":"#/$defs/geo.Path"}})")[0].parameters.find(
            "$ref") != nullptr);
  CHECK_FALSE(is_wrapped(R"({"properties":{"a":{}}})"));
  CHECK_FALSE(is_wrapped(R"({"additionalProperties":{"type":"string"}})"));
}

TEST_CASE("tools may come as JSON Lines") {
  CHECK(parse_tools("{\"name\":\"a\"}\r\n\r\n{\"name\":\"b\"}\n").size() == 2);
  CHECK(parse_tools("[\n{\"name\":\"a\"}\n]").size() == 1);
}

TEST_CASE("a bad tool list is an error that names the place") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" ", "found nothing"},
      {"{\"name\":\"a\"}\n{\"name\":", "line 2"},
      {R"([{"name":"a"},{"description":"b"}])", R"(tool 2: "name" is missing)"},
      {R"([{"name":""}])", "expected the tool's name"},
      {R"([{"name":"a","parameters":3}])", "expected a JSON Schema"},
      {R"([{"name":"a"},{"name":"a"}])", R"(two tools are named "a")"},
  };
  for (const auto& [list, message] : cases) CHECK_THROWS_WITH(parse_tools(list), mentions(message));
}

TEST_CASE("a schema becomes a tool") {
  CHECK(tool_from_schema(Json::parse(R"({"title":"Invoice"})")).name == "Invoice");
  CHECK(tool_from_schema(Json::parse(R"({"type":"object"})")).name == "extract");
  CHECK_THROWS_WITH(tool_from_schema(Json::parse(R"({"type":"array"})")), mentions("/type"));
}

}  // namespace
}  // namespace needle
