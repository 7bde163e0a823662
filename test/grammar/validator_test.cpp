#include "needle/grammar/validator.h"

#include <algorithm>

#include "grammar/support.h"
#include "needle/grammar/schema/document.h"
#include "needle/grammar/schema/evaluate.h"
#include "support/catch.h"

namespace needle::test {
namespace {

Validator validator_of(std::string_view schema) { return Validator(Json::parse(schema)); }

TEST_CASE("a violation names its keyword") {
  struct Case {
    std::string_view schema, valid, invalid, keyword;
  };
  // clang-format off
  const std::vector<Case> cases{
      {R"({"type":"integer"})", "1.0 1e2 -0.0", "1.5 1e-400", "type"},
      {R"({"$schema":"http://json-schema.org/draft-04/schema#","type":"integer"})", "1", "1.0", "type"},
      {R"({"const":{"a":[1],"b":"x"}})", R"({"b":"x","a":[1.0]})", R"({"a":[true],"b":"x"})", "const"},
      {R"({"maximum":9007199254740992})", "9007199254740992.0", "9007199254740993", "maximum"},
      {R"({"exclusiveMinimum":-0.1})", "-0.09999999999999999999", "-0.1 -1", "exclusiveMinimum"},
      {R"({"multipleOf":0.01})", "0.07 1e300 0 -19.99", "0.075 1e-300", "multipleOf"},
      {R"({"multipleOf":1024})", "1e10", "1e9", "multipleOf"},
      {R"({"maxLength":1})", R"("😀" 10)", R"("ab")", "maxLength"},
      {R"({"format":"time"})", R"("15:59:60-08:00")", R"("23:59:60+01:00" "1:00:00Z")", "format"},
      {R"({"format":"date"})", R"("2000-02-29")", R"("2100-02-29" "2023-04-31" "")", "format"},
      {R"({"format":"duration"})", R"("PT1M2S")", R"("P1Y2D" "P1YT" "P1")", "format"},
      {R"({"format":"ipv6"})", R"("1:2:3:4:5:6:7::")", R"(":::" "1.2.3.4::" "12345::")", "format"},
      {R"({"format":"hostname"})", R"("a.b")", R"("a." "" "é")", "format"},
      {R"({"format":"email"})", R"("\"a@\"@b")", R"("a" "\"\\\"@b" "a@[1.2.3]")", "format"},
      {R"({"format":"uri"})", R"("a:")", R"("" "a" "a://[x]" "a:#b#")", "format"},
      {R"({"pattern":"^(?=.*\\d)(?<x>\\w)\\k<x>(?<!b)\\d$"})", R"("aa1")", R"("ab1" "bb1" "aa1\n")", "pattern"},
      {R"({"pattern":"^a++a"})", "1", R"("aa")", "pattern"},
      {R"({"pattern":"^a{2,70000}$"})", R"("aa")", R"("a")", "pattern"},
      {R"({"uniqueItems":true})", R"([0,false,"0"])", R"([1,1.0] [{"a":1,"b":2},{"b":2,"a":1}])", "uniqueItems"},
      {R"({"contains":{"const":1},"minContains":0,"maxContains":1})", "[] [1,2]", "[1,1]", "maxContains"},
      {R"({"propertyNames":{"maxLength":1}})", R"({"a":1})", R"({"ab":1})", "propertyNames"},
      {R"({"patternProperties":{"^a":{}},"additionalProperties":false})", R"({"ab":1})", R"({"b":1})",
       "additionalProperties"},
      {R"({"dependencies":{"a":["b"],"b":{"maxProperties":2}}})", R"({"a":1,"b":1})", R"({"a":1})",
       "dependencies"},
      {R"({"if":{"minimum":0},"then":{"const":1},"else":{"const":-1}})", "1 -1", "2 -2", "const"},
      {R"({"oneOf":[{"minimum":0},{"maximum":1}]})", "2 -1", "0", "oneOf"},
      {R"({"anyOf":[{"properties":{"a":{"const":1}}},{"properties":{"b":{}}}],
           "unevaluatedProperties":false})", R"({"a":1,"b":1})", R"({"a":2} {"c":1})", "unevaluatedProperties"},
      {R"({"prefixItems":[{}],"contains":{"const":1},"unevaluatedItems":false})", "[2,1]", "[1,2]",
       "unevaluatedItems"},
      {R"({"$id":"http://a/b/strict","$dynamicAnchor":"n","$ref":"../c/tree","maxItems":1,"$defs":{"t":
           {"$id":"http://a/c/tree","$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}}})",
       "[[[]]]", "[[[],[]]]", "maxItems"},
      {R"({"$recursiveAnchor":true,"$ref":"tree","maxItems":1,"$defs":{"t":
           {"$id":"tree","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}}})",
       "[[[]]]", "[[[],[]]]", "maxItems"},
      {R"({"minItems":"1","items":null})", "[1]", "[]", "minItems"},
  };
  // clang-format on
  for (const auto& [schema, valid, invalid, keyword] : cases) {
    const Validator validator = validator_of(schema);
    for (const std::string& text : words_of(valid)) {
      CAPTURE(schema, text);
      CHECK_FALSE(validator.validate(Json::parse(text)));
    }
    for (const std::string& text : words_of(invalid)) {
      CAPTURE(schema, text);
      CHECK(validator.validate(Json::parse(text)).value_or(Violation{}).keyword == keyword);
    }
  }
}

TEST_CASE("a schema that cannot be read is an error that names the place") {
  const std::vector<std::pair<std::string_view, std::string>> cases{
      {"3", "the root: found 3; expected a schema"},
      {R"({"properties":{"a":{"type":"strng"}}})", R"(/properties/a/type: found "strng")"},
      {R"({"properties":{"a":"string"}})", R"(/properties/a: found "string"; expected a schema)"},
      {R"({"properties":[]})", "/properties: found an array; expected an object"},
      {R"({"minimum":"1"})", R"(/minimum: found "1"; expected a number)"},
      {R"({"maxLength":-1})", "/maxLength: found -1"},
      {R"({"multipleOf":0})", "/multipleOf: found 0"},
      {R"({"required":"a"})", R"(/required: found "a")"},
      {R"({"enum":"a"})", R"(/enum: found "a")"},
      {R"({"anyOf":[]})", "/anyOf: found []"},
      {R"({"items":{"pattern":"[a"}})", "/items/pattern"},
      {R"({"pattern":"a**"})", "nothing to repeat"},
      {R"({"pattern":"[b-a]"})", "out of order"},
      {R"({"pattern":"\\p{Nonsense}"})", "not a Unicode property"},
      {R"({"$ref":"#/$defs/absent"})", R"(/$ref: found "#/$defs/absent")"},
      {R"({"$ref":"https://example.org/other.json"})", "no other file is read"},
      {R"({"anyOf":[{"$ref":"#"}]})", "leads back here"},
  };
  for (const auto& [schema, message] : cases) {
    CAPTURE(schema);
    CHECK_THROWS_WITH(validator_of(schema), mentions(message));
  }
}

TEST_CASE("a pattern that backtracks without end still gets an answer") {
  const std::string text = repeated("a", 200) + "!";
  CHECK_FALSE(validator_of(R"({"pattern":"^(a+)+b|!$"})").validate(text));
  CHECK(validator_of(R"({"pattern":"^(a+)+$"})").validate(text));
  // With a backreference there is no other way to find out, and doubt must not pass as "no match".
  const auto violation = validator_of(R"({"not":{"pattern":"^(a+)+\\1$"}})").validate(text);
  CHECK_THAT(violation.value_or(Violation{}).message, mentions("limit"));
}

TEST_CASE("fixed values are those under an enum or a const that holds") {
  const Json source = Json::parse(R"({"properties":{
      "a":{"enum":["x"]},"b":{"anyOf":[{"const":"y","minLength":2},{}]},"c":{"const":[1],"items":{"const":1}}}})");
  const Json instance = Json::parse(R"({"a":"x","b":"y","c":[1]})");
  const schema::Document document(source);
  std::vector<const Json*> fixed;
  CHECK_FALSE(schema::evaluate(document.root(), instance, &fixed));
  const auto is_fixed = [&](const char* key) {
    return std::ranges::count(fixed, &instance.at(key)) > 0;
  };
  CHECK(is_fixed("a"));
  CHECK_FALSE(is_fixed("b"));
  CHECK(is_fixed("c"));
}

TEST_CASE("calls are checked against their tools") {
  const auto tools =
      parse_tools(R"({"name":"t","parameters":{"n":{"maximum":5,"required":true}}})");
  const auto message = [&](std::string_view calls) {
    return validate_calls(Json::parse(calls), tools).value_or(Violation{}).message;
  };
  CHECK(message(R"([{"name":"t","arguments":{"n":5}}])").empty());
  CHECK(message(R"([{"name":"t","arguments":{"n":6}}])") ==
        R"(tool "t": /0/arguments/n: found 6, which breaks "maximum": 5)");
  CHECK_THAT(message(R"([{"name":"t","arguments":{}}])"), mentions(R"(the key "n" is missing)"));
  CHECK_THAT(message(R"([{"name":"u","arguments":{}}])"), mentions("/0/name"));
  CHECK_THAT(message(R"([{"name":"t"}])"), mentions("/0: found"));
  CHECK_THAT(message("{}"), mentions("expected an array of calls"));
}

}  // namespace
}  // namespace needle::test
