// Subsets of a grammar, and the memory that a grammar holds.
#include <string>
#include <vector>

#include "grammar/support.h"
#include "needle/formats/text/line_reader.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

using Names = std::vector<std::string>;

Grammar grammar_of(std::string_view schema) { return Grammar::for_schema(Json::parse(schema)); }

TEST_CASE("a subset of a grammar calls only its own tools") {
  const Grammar all = Grammar::for_tools(parse_tools(R"([
      {"name":"a"},
      {"name":"ab","parameters":{"type":"object","properties":{"x":{"not":{"const":1}}}}},
      {"name":"é","parameters":{"type":"object","properties":{"y":{"contains":{}}}}},
      {"name":"never","parameters":{"type":"object","properties":{"z":false},"required":["z"]}}])"));
  REQUIRE(all.left_out() == Names{"never"});
  const auto call = [](const std::string& name) {
    return R"({"name":")" + name + R"(","arguments":{}})";
  };

  const Grammar some = all.only(Names{"é", "a", "a", "never", "unknown"}, {1, 2});
  CHECK(test::writes(some, "[" + call("a") + "," + call("é") + "]"));
  CHECK_FALSE(test::writes(some, "[" + call("ab") + "]"));
  CHECK_FALSE(test::writes(some, "[" + call("never") + "]"));
  CHECK_FALSE(test::writes(some, "[]"));
  CHECK_FALSE(test::writes(some, "[" + call("a") + "," + call("a") + "," + call("a") + "]"));
  CHECK(some.left_out().empty());
  REQUIRE(some.unenforced().size() == 1);
  CHECK(some.unenforced()[0].tool == "é");
  REQUIRE(some.warnings().size() == 1);
  CHECK_THAT(some.warnings()[0], mentions("contains"));

  const Grammar none = all.only({}, {1, 2});
  CHECK(test::writes(none, "[]"));
  CHECK_FALSE(test::writes(none, "[" + call("a") + "]"));
}

TEST_CASE("the reported lists of counted patterns compile to little memory") {
  LineReader requests(test::project_path("test/data/reports/requests/counted-patterns.jsonl"));
  std::size_t count = 0;
  while (const std::optional<Line> line = requests.next()) {
    const Json request = Json::parse(line->text);
    const Grammar grammar = Grammar::for_tools(parse_tools(request.find("tools")->dump()));
    CHECK(grammar.unenforced().empty());
    CHECK(grammar.bytes() < 512 << 10);
    ++count;
  }
  CHECK(count == 20);
}

TEST_CASE("a counted repeat of a large class costs a few bytes for each count") {
  const std::string schema = GENERATE(
      R"({"type":"string","pattern":"^\\p{L}{1,2000}$"})",
      R"({"type":"string","pattern":"^\\p{L}{1,2000}(-\\p{N}+)?$","minLength":3})",
      R"({"type":"string","allOf":[{"pattern":"^\\p{L}{1,2000}$"},{"pattern":"^\\P{Lu}+$"}]})");
  const Grammar grammar = grammar_of(schema);
  CHECK(grammar.unenforced().empty());
  CHECK(grammar.bytes() > 2000 * sizeof(std::uint32_t));
  CHECK(grammar.bytes() < 256 << 10);
  CHECK(test::writes(grammar, '"' + test::repeated("é", 2000) + '"'));
  CHECK_FALSE(test::writes(grammar, '"' + test::repeated("é", 2001) + '"'));
  CHECK_FALSE(test::writes(grammar, R"("éé1")"));
}

TEST_CASE("an automaton that two properties share is counted once") {
  const auto bytes_with = [](const std::string& second) {
    return grammar_of(R"({"properties":{"a":{"pattern":"^\\p{L}+$"},"b":{"pattern":")" + second +
                      R"("}}})")
        .bytes();
  };
  constexpr std::size_t kRangesOfLetters = 600;
  CHECK(bytes_with(R"(^\\p{L}+$)") + kRangesOfLetters * 2 * sizeof(char32_t) <
        bytes_with(R"(^\\p{L}*$)"));
}

}  // namespace
}  // namespace needle
