// The limits on patterns, automata and validation, each from both sides.
#include <string>

#include <fmt/format.h>

#include "grammar/support.h"
#include "needle/grammar/schema/pcre.h"
#include "needle/grammar/validator.h"
#include "support/catch.h"

namespace needle {
namespace {

// Each `letter` gives a different pattern.
std::string pattern_of_items(std::size_t items, char letter = 'a') {
  const std::string bulk = fmt::format("(?:(?:{}z){{400}}){{400}}$", letter);
  return bulk + std::string(items - schema::Pattern(bulk).items(), '$');
}

bool is_all_enforced(const std::string& schema) {
  return Grammar::for_schema(Json::parse(schema)).unenforced().empty();
}

TEST_CASE("a pattern may have a million items, and a schema five million") {
  CHECK(schema::Pattern(pattern_of_items(1'000'000)).items() == 1'000'000);
  CHECK_THROWS_WITH(schema::Pattern(pattern_of_items(1'000'001)), mentions("limit of 1000000"));

  Json::Array parts;
  for (char letter = 'a'; letter <= 'e'; ++letter)
    parts.emplace_back(Json::Object{{"pattern", pattern_of_items(1'000'000, letter)}});
  const auto read = [&] { return Validator(Json::Object{{"allOf", parts}}); };
  CHECK_NOTHROW(read());
  parts.emplace_back(Json::Object{{"pattern", "$"}});
  CHECK_THROWS_WITH(read(), mentions("limit of 5000000"));
}

TEST_CASE("choices may multiply into 1,024 alternatives") {
  const auto choice = [](std::string_view keyword, int branches) {
    std::string list;
    for (int i = 0; i < branches; ++i)
      list += fmt::format(R"({}{{"{}":{}}})", i > 0 ? "," : "", keyword, i + 1);
    return R"({"anyOf":[)" + list + "]}";
  };
  const auto both = [&](int first, int second) {
    return fmt::format(R"({{"type":"integer","allOf":[{},{}]}})", choice("minimum", first),
                       choice("maximum", second));
  };
  CHECK(is_all_enforced(both(32, 32)));
  CHECK_FALSE(is_all_enforced(both(25, 41)));
}

TEST_CASE("a pattern whose automaton takes too many steps is checked afterwards") {
  // The automaton must tell apart all the texts of that many letters.
  CHECK(is_all_enforced(R"({"type":"string","pattern":"^[ab]*a[ab]{12}$"})"));
  CHECK_FALSE(is_all_enforced(R"({"type":"string","pattern":"^[ab]*a[ab]{20}$"})"));
}

TEST_CASE("validation follows 1,000 nested schemas") {
  // Each array but the innermost takes four schemas, so these take 997.
  const Json arrays = Json::parse(std::string(250, '[') + std::string(250, ']'));
  const auto validate_within = [&](std::size_t outer) {
    const std::string schema =
        R"({"$defs":{"a":{"items":{"allOf":[{"allOf":[{"$ref":"#/$defs/a"}]}]}}},)" +
        test::repeated(R"("allOf":[{)", outer - 1) + R"("$ref":"#/$defs/a")" +
        test::repeated("}]", outer - 1) + "}";
    return Validator(Json::parse(schema)).validate(arrays);
  };
  CHECK_FALSE(validate_within(3).has_value());
  CHECK_THAT(validate_within(4).value_or(Violation{}).message, mentions("limit"));
}

}  // namespace
}  // namespace needle
