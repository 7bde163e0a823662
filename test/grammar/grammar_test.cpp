#include <fmt/format.h>

#include "grammar/schemas.h"
#include "grammar/support.h"
#include "needle/grammar/validator.h"
#include "support/catch.h"

namespace needle::test {
namespace {

Grammar compile(std::string_view schema) { return Grammar::for_schema(Json::parse(schema)); }

// `part` with each @ replaced by 0, 1, ..., joined by commas.
std::string numbered(std::string_view part, std::size_t count) {
  std::string out;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    for (const char c : part)
      out += c == '@' ? std::to_string(i) : c == '+' ? std::to_string(i + 1) : std::string(1, c);
  }
  return out;
}

TEST_CASE("a grammar writes what its schema allows") {
  for (const auto& [schema, written, refused] : kEnforcedSchemas) {
    const Grammar grammar = compile(schema);
    const Validator validator(Json::parse(schema));
    CAPTURE(schema);
    CHECK(grammar.unenforced().empty());
    for (const std::string& text : words_of(written)) {
      CAPTURE(text);
      CHECK(writes(grammar, text));
      CHECK_FALSE(validator.validate(Json::parse(text)));
    }
    for (const std::string& text : words_of(refused)) {
      CAPTURE(text);
      CHECK_FALSE(writes(grammar, text));
    }
  }
}

TEST_CASE("the first byte of a dead end is refused") {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {R"({"type":"integer","maximum":100})", "150"},
      {R"({"type":"number","maximum":100})", "150"},
      {R"({"type":"number","minimum":0})", "-"},
      {R"({"type":"integer","minimum":20,"maximum":29})", "3"},
      {R"({"type":"integer","multipleOf":25,"maximum":99})", "3"},
      {R"({"type":"number","minimum":1,"maximum":5})", "2e1"},
      {R"({"format":"date"})", R"("2023-02-3)"},
      {R"({"pattern":"^(a|bbbb)$","maxLength":3})", R"("b)"},
      {R"({"pattern":"^(a|bbbb)$","minLength":2})", R"("a)"},
      {R"({"pattern":"^[a-z]+$"})", R"("\u01)"},
      {R"({"enum":["é"]})", "\"\xC4"},
      {R"({"maxLength":1})", R"("a\)"},
      {R"({"properties":{"a":{}}})", R"({"a":1,)"},
      {R"({"properties":{"ab":{},"cd":{}}})", R"({"ab":1,"a)"},
      {R"({"properties":{"a":{"type":"integer","minimum":2,"maximum":1}}})", R"({")"},
      {R"({"items":{"type":"boolean"},"uniqueItems":true})", "[true,false,"},
      {R"({"items":{"type":"integer","minimum":1,"maximum":10},"uniqueItems":true})", "[1,10,1"},
  };
  for (const auto& [schema, text] : cases) {
    CAPTURE(schema, text);
    Matcher matcher(compile(schema));
    CHECK(matcher.accept(text.substr(0, text.size() - 1)));
    CHECK_FALSE(matcher.accept(text.substr(text.size() - 1)));
  }
}

TEST_CASE("what is not enforced is listed, and caught afterwards") {
  struct Case {
    std::string_view schema, place, invalid;
  };
  const std::vector<Case> cases{
      {R"({"properties":{"a/b":{"not":{"const":1}}}})", "/properties/a~1b not", R"({"a/b":1})"},
      {R"({"properties":{"a":{}},"if":{"required":["a"]},"then":{"properties":{"b":{"const":1}}}})",
       " if", R"({"a":1,"b":2})"},
      {R"({"properties":{"a":{}},"dependentRequired":{"a":["b"]}})", " dependentRequired",
       R"({"a":1})"},
      {R"({"oneOf":[{"minimum":1},{"maximum":2}]})", " oneOf", "1"},
      {R"({"oneOf":[{"const":1},{"enum":[1,2]}]})", " oneOf", "1"},
      {R"({"contains":{"const":1}})", " contains", "[2]"},
      {R"({"type":"number","multipleOf":0.01})", " multipleOf", "0.005"},
      {R"({"uniqueItems":true})", " uniqueItems", "[[],[]]"},
      {R"({"pattern":"^(?!a)."})", " pattern", R"("a")"},
      {R"({"pattern":"^(.)\\1$"})", " pattern", R"("ab")"},
      {R"({"pattern":"a.{40}$"})", " pattern", R"("a")"},
      {R"({"patternProperties":{"^(?!a).":false}})", " patternProperties", R"({"b":1})"},
      {R"({"prefixItems":[{}],"unevaluatedItems":false})", " unevaluatedItems", "[1,2]"},
  };
  for (const auto& [schema, place, invalid] : cases) {
    CAPTURE(schema);
    const Grammar grammar = compile(schema);
    REQUIRE(grammar.unenforced().size() == 1);
    CHECK(grammar.unenforced()[0].pointer + ' ' + grammar.unenforced()[0].keyword == place);
    CHECK(grammar.warnings().size() == 1);
    CHECK(writes(grammar, invalid));
    CHECK(Validator(Json::parse(schema)).validate(Json::parse(invalid)));
  }
}

TEST_CASE("keys that only a condition names may be written, at any depth") {
  const Grammar grammar = compile(R"({"properties":{"a":{"properties":{"b":{}}}},
      "if":{},"then":{"properties":{"a":{"properties":{"c":{}}}}}})");
  CHECK(writes(grammar, R"({"a":{"b":1,"c":2}})"));
  CHECK_FALSE(writes(grammar, R"({"a":{"d":1}})"));
}

TEST_CASE("a keyword that has no effect earns a warning") {
  CHECK(
      compile(R"({"max_length":3,"x-note":1})").warnings() ==
      std::vector<std::string>{R"(/max_length has no effect: the keyword is spelled "maxLength")"});
}

TEST_CASE("a schema that nothing satisfies has an empty grammar") {
  for (const std::string& schema :
       words_of(R"(false {"enum":[]} {"type":"integer","minimum":1.2,"maximum":1.8} )"
                R"({"type":"string","pattern":"^(aa)*$","minLength":3,"maxLength":3} )"
                R"({"type":"array","items":{"type":"boolean"},"uniqueItems":true,"minItems":3} )"
                R"({"type":"object","properties":{"a":{"$ref":"#"}},"required":["a"]} )"
                R"({"type":"object","required":["a"],"additionalProperties":false} )"
                R"({"type":"object","propertyNames":{"enum":["a"]},"minProperties":2})")) {
    CAPTURE(schema);
    CHECK(compile(schema).is_empty());
    CHECK_FALSE(Matcher(compile(schema)).accept("{"));
  }
}

TEST_CASE("large schemas are enforced") {
  const Grammar long_text = compile(R"({"pattern":"^a*$","minLength":100000,"maxLength":100000})");
  CHECK(writes(long_text, '"' + repeated("a", 100'000) + '"'));
  CHECK_FALSE(writes(long_text, '"' + repeated("a", 99'999) + '"'));

  const Grammar titled = compile(R"({"oneOf":[)" + numbered(R"({"const":"v@"})", 9'000) + "]}");
  CHECK(titled.unenforced().empty());
  CHECK(writes(titled, R"("v8999")"));

  const Grammar wide = compile(R"({"properties":{)" + numbered(R"("k@":{})", 2'000) + "}}");
  CHECK(writes(wide, '{' + numbered(R"("k@":1)", 2'000) + '}'));
}

TEST_CASE("alternatives that overlap at every level do not multiply") {
  const std::string_view schema = R"({"anyOf":[
      {"type":"array","items":{"$ref":"#"},"minItems":2},
      {"type":"array","items":{"$ref":"#"},"maxItems":1}]})";
  const std::string text = repeated("[", 100) + repeated("]", 100);
  CHECK(writes(compile(schema), text));
  CHECK_FALSE(Validator(Json::parse(schema)).validate(Json::parse(text)));
}

TEST_CASE("choices that multiply past the limit are checked afterwards") {
  const Grammar grammar =
      compile(R"({"type":"object","allOf":[)" +
              numbered(R"({"anyOf":[{"required":["a@"]},{"required":["b@"]}]})", 30) + "]}");
  REQUIRE_FALSE(grammar.unenforced().empty());
  CHECK(grammar.unenforced()[0].keyword == "anyOf");
  CHECK(writes(grammar, '{' + numbered(R"("b@":1)", 30) + '}'));
}

TEST_CASE("nesting stops at a depth from which the text can be finished") {
  Matcher matcher(compile(R"({"type":"object","properties":{"a":{"$ref":"#"}}})"));
  REQUIRE(matcher.accept("{"));
  std::size_t depth = 1;
  while (depth < 1'000 && matcher.accept(R"("a":{)")) ++depth;
  CHECK(depth == 128);
  CHECK_FALSE(matcher.accept("\""));
  CHECK(matcher.accept(repeated("}", depth)));
}

TEST_CASE("what draft 3 alone demands is not passed over") {
  const std::string start = R"({"$schema":"http://json-schema.org/draft-03/schema#",)";
  CHECK_THROWS_WITH(compile(start + R"("divisibleBy":2})"), mentions("/divisibleBy"));
  CHECK_THROWS_WITH(compile(start + R"("disallow":"null"})"), mentions("/disallow"));
}

TEST_CASE("a schema beyond a limit is refused") {
  const auto chain = [](std::string_view link, std::size_t count) {
    return fmt::format(R"({{"$ref":"#/$defs/0","$defs":{{{},"{}":{{}}}}}})", numbered(link, count),
                       count);
  };
  CHECK_THROWS_WITH(compile(chain(R"("@":{"$ref":"#/$defs/+"})", 300)), mentions("limit of 200"));
  CHECK_THROWS_WITH(
      compile(chain(R"("@":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/+"}})", 121)),
      mentions("limit of 120"));
  CHECK_THROWS_WITH(compile(R"({"anyOf":[)" + numbered("{}", 10'001) + "]}"),
                    mentions("/anyOf: found 10001 branches"));
  CHECK_THROWS_WITH(compile(R"({"allOf":[)" + numbered(R"({"anyOf":[{},{}]})", 10'000) + "]}"),
                    mentions("limit of 60000000 steps"));
  CHECK_THROWS_WITH(compile(R"({"pattern":"((a{999}){999}){999}"})"), mentions("limit of 1000000"));
  CHECK_THROWS_WITH(compile(R"({"pattern":")" + repeated("(", 101) + "\"}"),
                    mentions("limit of 100"));
}

TEST_CASE("a list of calls") {
  const std::vector<Tool> tools = parse_tools(R"([
      {"name":"set","parameters":{"level":{"type":"int","required":true}}},
      {"name":"set.all"},
      {"name":"never","parameters":{"properties":{"a":false},"required":["a"]}}])");
  const std::string set = R"({"name":"set","arguments":{"level":1}})";
  const std::string all = R"({"name":"set.all","arguments":{}})";
  const Grammar grammar = Grammar::for_tools(tools);
  CHECK(grammar.left_out() == std::vector<std::string>{"never"});
  CHECK(writes(grammar, "[]"));
  for (const std::string& text : words_of(
           R"([{"name":"set","arguments":{}}] [{"arguments":{},"name":"set.all"}] )"
           R"([{"name":"never","arguments":{}}] [{"name":"set.all","arguments":{"a":1}}] [,])"))
    CHECK_FALSE(writes(grammar, text));

  Matcher matcher(grammar);
  CHECK_FALSE(matcher.accept('[' + set + ",]"));
  CHECK(matcher.call_ends().empty());
  REQUIRE(matcher.accept('[' + set + ',' + all + ']'));
  CHECK(std::vector(matcher.call_ends().begin(), matcher.call_ends().end()) ==
        std::vector{1 + set.size(), 2 + set.size() + all.size()});

  const Grammar one = Grammar::for_tools(tools, {.least = 1, .most = 1});
  CHECK(writes(one, '[' + all + ']'));
  CHECK_FALSE(writes(one, "[]"));
  CHECK_FALSE(Matcher(one).accept('[' + all + ','));

  CHECK_FALSE(Matcher(Grammar::for_tools({})).accept("[{"));
  CHECK_THROWS_WITH(Grammar::for_tools(std::span(tools).last(1)), mentions("no tool to call"));
}

}  // namespace
}  // namespace needle::test
