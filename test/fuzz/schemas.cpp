// Tool lists, schemas and patterns, through a walk of the matcher and the validator; and cases.
#include "grammar/schemas.h"

#include "fuzz/target.h"
#include "grammar/support.h"
#include "needle/eval/cases.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/json_stream.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/validator.h"
#include "support/files.h"

namespace needle::fuzz {
namespace {

// What a grammar promises: a text never gets stuck, and ends as JSON, which is valid unless the
// grammar has said that it does not enforce some keyword.
template <typename Validate>
void walk(const Grammar& grammar, const Validate& validate) {
  constexpr int kWalks = 3;
  constexpr std::size_t kSteps = 40;
  static const test::Tokens tokens("gen3-288.model", {"\":", "\",\"", "\"}", "}}]", "\\u00", "é"});
  if (grammar.is_empty()) return;
  std::mt19937 random(1);
  for (int i = 0; i < kWalks; ++i) {
    const test::Walk walk = test::random_walk(grammar, tokens, random, kSteps);
    require(!walk.is_stuck, "every start of a text can be finished", walk.text);
    if (!walk.is_complete) continue;
    Json value;
    try {
      value = Json::parse(walk.text);
    } catch (const Error& error) {
      require(false, error.what(), walk.text);
    }
    const std::optional<Violation> violation = validate(value);
    if (violation) require(!grammar.unenforced().empty(), violation->message, walk.text);
  }
}

void check_schema(const Json& schema, const Json& any_instance) {
  const Validator validator(schema);
  validator.validate(any_instance);
  walk(Grammar::for_schema(schema), [&](const Json& value) { return validator.validate(value); });
}

void run_tools(const Blob& input) {
  const std::vector<Tool> tools = parse_tools(decode_text(input.bytes));
  walk(Grammar::for_tools(tools, {.least = tools.empty() ? 0U : 1U, .most = 2}),
       [&](const Json& calls) { return validate_calls(calls, tools); });
}

Seeds tools_seeds() {
  const std::string schema = R"({"type":"object","properties":{"a":{"type":"integer"}}})";
  return {
      Json::parse(read_text_file(test::project_path("apps/demo/tools.json"))).as_array()[0].dump(),
      R"([{"type":"function","function":{"name":"f","parameters":)" + schema + "}}]",
      R"({"tools":[{"name":"f","inputSchema":)" + schema + "}]}",
      R"([{"functionDeclarations":[{"name":"f"},{"name":"fg","description":"é"}]}])",
      R"({"name":"f","input_schema":)" + schema + "}\r\n{\"name\":\"g\"}\r\n",
      R"([{"name":"f","parameters":{"a":{"type":"str","required":true},"b":"int"}}])",
      R"([{"googleSearch":{}},{"type":"web_search"},{"tools":[],"nextCursor":"a"}])",
      R"({"name":"f","parameters":{"a":"Union[int, Literal['a']] | None, optional","b":null}})",
      std::string("\xFF\xFE[\0]\0", 6),
  };
}

void run_schema(const Blob& input) {
  const Json schema = Json::parse(text_of(input.bytes));
  check_schema(schema, schema);
}

Seeds schema_seeds() {
  Seeds seeds;
  for (const test::SchemaCase& one : test::kEnforcedSchemas) seeds.emplace_back(one.schema);
  return seeds;
}

void run_pattern(const Blob& input) {
  const std::string pattern = repair_utf8(text_of(input.bytes));
  check_schema(Json::Object{{"type", "string"}, {"pattern", pattern}, {"maxLength", 12}}, pattern);
}

Seeds pattern_seeds() {
  return {R"(^[a-c]{2,3}\d+?$)",        R"(^(a|b*)(?:\.[^\s"]){0,2}$)",
          R"((?i)^é\x41\u00e9\cA.$)",   R"(^(?=a)(?<!b)(?<n>\w)\1\b)",
          R"(\A(?>a*+)(?P<x>[\]-])\Z)", R"(^[[:alpha:][:^digit:]]\p{Lu}\P{L}\u{1F600}$)"};
}

void run_cases(const Blob& input) {
  EvalCases cases(std::make_shared<const ToolList>(), "");
  if (input.bytes.size() % 4 == 0) cases.allow_no_answers();
  cases.read(decode_text(input.bytes));
  const LabelCheck check(cases.all());
}

Seeds cases_seeds() {
  Seeds seeds =
      read_data({"reports/cases/developer-role.jsonl", "reports/cases/null-padded-tools.jsonl",
                 "reports/cases/python-type-words.jsonl", "reports/data/anthropic.jsonl",
                 "reports/data/call-in-tags.jsonl", "reports/data/call-result-reply-in-parts.jsonl",
                 "reports/data/sharegpt.jsonl", "reports/data/rows.csv"});
  seeds.emplace_back("[\n{\"query\":\"a\",\n\"answers\":[]},\n{\"messages\":[]}\n]");
  return seeds;
}

}  // namespace

const Target kCases{"cases", run_cases, cases_seeds};
const Target kTools{"tools", run_tools, tools_seeds};
const Target kSchema{"schema", run_schema, schema_seeds};
const Target kPattern{"pattern", run_pattern, pattern_seeds};

}  // namespace needle::fuzz
