// Properties of masks and samples, on the table of schemas and on random ones.
#include "grammar/schemas.h"
#include "grammar/support.h"
#include "needle/grammar/example_generator.h"
#include "needle/grammar/validator.h"
#include "support/catch.h"

namespace needle::test {
namespace {

const Tokens& awkward_tokens() {
  static const Tokens tokens(
      "gen3-768.model",
      words_of(
          "é é/ É1 😀 a😀 a\xF0\x9F \x98\x80 \x98\x80\" \\u00 e9 \\ud83d \\ude00\" \\\" \\n\" 1, 10 "
          "11] .5 e-0 ,\"a\": \"a\",\"a\" \"a\":1,\"a\" 1,1, true,t }} ]} aa ab abab " +
          repeated("a", 40)));
  return tokens;
}

// The tokens on which the mask and accept() disagree.
std::vector<std::string> disagreements(const Grammar& grammar, Matcher& matcher) {
  const Tokens& tokens = awkward_tokens();
  TokenMask mask;
  matcher.fill_allowed(tokens.trie, mask);
  std::vector<std::string> found;
  for (std::size_t id = 0; id < tokens.bytes.size(); ++id) {
    const std::string& token = tokens.bytes[id];
    const bool right =
        mask.contains(id)
            ? !token.empty() && Matcher(grammar).accept(std::string(matcher.text()) + token)
            : token.empty() || !matcher.accept(token);
    if (!right) found.push_back(token);
  }
  return found;
}

TEST_CASE("the mask holds exactly the tokens that are accepted") {
  for (const SchemaCase& one : kEnforcedSchemas) {
    const Grammar grammar = Grammar::for_schema(Json::parse(one.schema));
    for (const std::string& text : words_of(one.written)) {
      Matcher matcher(grammar);
      for (const char byte : text) {
        REQUIRE(matcher.accept({&byte, 1}));
        const std::vector<std::string> wrong = disagreements(grammar, matcher);
        CAPTURE(one.schema, matcher.text(), wrong);
        REQUIRE(wrong.empty());
      }
    }
  }
}

void check_random_texts(const Json& schema, const Grammar& grammar, std::mt19937& random,
                        int count) {
  const Validator validator(schema);
  ExampleGenerator examples(grammar, random());
  for (int i = 0; i < count; ++i) {
    const Walk walk = random_walk(grammar, awkward_tokens(), random, 60);
    const std::string sample = examples.next();
    CAPTURE(walk.text, sample);
    REQUIRE_FALSE(walk.is_stuck);
    REQUIRE(writes(grammar, sample));
    if (!grammar.unenforced().empty()) continue;
    REQUIRE_FALSE(validator.validate(Json::parse(sample)));
    if (walk.is_complete) REQUIRE_FALSE(validator.validate(Json::parse(walk.text)));
  }
}

TEST_CASE("random texts are never stuck, and end valid", "[slow]") {
  std::mt19937 random(1);
  for (const SchemaCase& one : kEnforcedSchemas) {
    CAPTURE(one.schema);
    const Json schema = Json::parse(one.schema);
    check_random_texts(schema, Grammar::for_schema(schema), random, 40);
  }
}

// Small schemas and values over the same few names and numbers, so that they often meet.
class Inventor {
 public:
  explicit Inventor(std::mt19937& random) : random_(random) {}

  // A value in a place that is not nested may not refer to the root.
  Json schema(int depth, bool nested = false) {
    if (random_() % 12 == 0) return random_() % 3 != 0;
    Json made = Json::Object{};
    if (nested && random_() % 8 == 0) made.set("$ref", "#");
    for (std::size_t n = 1 + random_() % 4; n > 0; --n) {
      const Json part = Json::parse(
          expand(pick(depth > 0 && random_() % 2 == 0 ? kNesting : kFlat), depth, nested));
      for (const auto& [key, value] : part.as_object()) made.set(key, value);
    }
    return made;
  }

  std::string value(int depth) {
    return expand(pick(depth > 0 && random_() % 2 == 0 ? kContainers : kScalars), depth, false);
  }

 private:
  // S is a nested schema, P one for the same value, V a value, N a count and D a decimal. Beside
  // "properties" other keys are always spoken of, so the grammar has no cause to be stricter.
  static constexpr std::string_view kFlat =
      R"({"type":"integer"} {"type":"number"} {"type":"string"} {"type":"array"} {"type":"object"} )"
      R"({"type":["boolean","null","integer"]} {"enum":[%V,%V,%V]} {"minimum":%D} {"maximum":%D} )"
      R"({"exclusiveMinimum":%D,"exclusiveMaximum":%D} {"multipleOf":2} {"minLength":%N} )"
      R"({"maxLength":%N} {"pattern":"^(ab?)*$"} {"pattern":"b"} {"pattern":"^[ab]$"} )"
      R"({"minItems":%N} {"maxItems":%N} {"uniqueItems":true} {"required":["a"]} )"
      R"({"required":["b","ab"]} {"minProperties":%N} {"maxProperties":%N})";
  static constexpr std::string_view kNesting =
      R"({"items":%S} {"items":%S,"uniqueItems":true,"minItems":%N} {"prefixItems":[%S,%S]} )"
      R"({"properties":{"a":%S,"ab":%S},"additionalProperties":%S} {"propertyNames":%S} )"
      R"({"patternProperties":{"^a":%S,"b$":%S}} {"additionalProperties":%S} )"
      R"({"anyOf":[%P,%P]} {"allOf":[%P,%P]} {"oneOf":[%P,%P]} {"not":%P})";
  static constexpr std::string_view kScalars = R"(null true 0 1 2 -1 10 0.5 "" "a" "b" "ab" "aab")";
  static constexpr std::string_view kContainers =
      R"([] [%V] [%V,%V] [%V,%V,%V] {} {"a":%V} {"c":%V} {"b":%V,"a":%V} {"ab":%V,"a":%V,"b":%V})";

  std::string pick(std::string_view choices) {
    const std::vector<std::string> words = words_of(choices);
    return words[random_() % words.size()];
  }

  std::string expand(std::string_view form, int depth, bool nested) {
    std::string out;
    for (std::size_t i = 0; i < form.size(); ++i) {
      if (form[i] != '%')
        out += form[i];
      else if (const char kind = form[++i]; kind == 'S' || kind == 'P')
        out += schema(depth - 1, nested || kind == 'S').dump();
      else
        out += kind == 'V' ? value(depth - 1) : pick(kind == 'N' ? "0 1 2 3" : "-1 0 0.5 1 2.5 10");
    }
    return out;
  }

  std::mt19937& random_;
};

TEST_CASE("on random schemas, the grammar and the validator agree", "[slow]") {
  std::mt19937 random(2);
  Inventor invent(random);
  for (int i = 0; i < 1'000; ++i) {
    const Json schema = invent.schema(3);
    CAPTURE(schema.dump());
    const Grammar grammar = Grammar::for_schema(schema);
    const Validator validator(schema);
    for (int j = 0; j < 30; ++j) {
      const std::string text = invent.value(2);
      const bool valid = !validator.validate(Json::parse(text));
      CAPTURE(text, valid);
      if (valid || grammar.unenforced().empty()) REQUIRE(writes(grammar, text) == valid);
    }
    if (!grammar.is_empty()) check_random_texts(schema, grammar, random, 3);
  }
}

}  // namespace
}  // namespace needle::test
