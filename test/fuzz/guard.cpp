// The guard on any request, and the tool styles on any list.
#include "fuzz/target.h"
#include "needle/api/envelope.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/example_generator.h"
#include "needle/grammar/validator.h"

namespace needle::fuzz {
namespace {

// The input is a whole record, or else the request and the reasoning of a fixed one. Half of
// those follow a result.
void run_replay(const Blob& input) {
  static const ToolList tools = read_tool_text(R"([{"name":"set_light","parameters":{"properties":{
      "room":{"enum":["hall","attic"]},"on":{"type":"boolean"},"at":{"type":"string"},
      "level":{"type":"integer","maximum":100},"minutes":{"type":"number","minimum":1},
      "hours":{"type":"integer"},"date":{"format":"date"},"note":{"type":"string"}}}}])");
  static api::Replay replay(tools, {.decoding = {.guard = Guard::strict}});
  static const Json calls = Json::parse(R"([{"name":"set_light","arguments":{"room":"hall",
      "on":true,"level":15,"at":"07:30"}},{"name":"set_light","arguments":{"minutes":90,
      "date":"2027-01-05","note":"feed the cat"}}])");
  const std::string text = repair_utf8(text_of(input.bytes));
  Json record = text.starts_with('{') ? Json::parse(text)
                                      : Json::Object{{"query", text},
                                                     {"reasoning", text},
                                                     {"calls", calls},
                                                     {"system", "date: 2027-01-31 Sun 23:50"}};
  if (text.size() % 2 == 1 && !text.starts_with('{')) {
    record.set("made", Json::Array(1, calls.as_array()[0]));
    record.set("calls", Json::Array(1, calls.as_array()[1]));
    record.set("result", text);
  }
  const Json verdict = replay.judge(record);
  const auto count = [](const Json& holder, const char* key) {
    return holder.at(key).as_array().size();
  };
  require(count(verdict, "function_calls") + count(verdict, "withheld") == count(record, "calls"),
          "each call is delivered or withheld", text);
  if (record.given("tools") == nullptr)
    require(!validate_calls(verdict.at("function_calls"), tools.tools), "a corrected call is valid",
            text);
}

Seeds replay_seeds() {
  return {"don't dim the hall light to 150%, but set it for an hour and a half at 7:30 p.m.",
          "hey is it on? she said if it rains feed the cat next Friday at six oh five",
          "on Monday, no wait, 3 May 2027",
          "all but the attic on the 31st in half an hour every day by 20% never mind",
          "I don't want -$1,200.50 or [3,4] 5k two hundred and five point one degrees F",
          "n'allume pas à quarter to 8 1h30 3/4 \"never\" Schalte nicht level 150",
          R"({"query":"a 5","confidence":0.5,"calls":[{"name":"f","arguments":{"a":[{"b":1}]}}],
              "tools":[{"name":"f","triggers":["a"],"parameters":{"a":{"type":"array"}}}]})"};
}

// Whatever the model can write for the shown schema is valid for the caller's, once restored.
void run_styles(const Blob& input) {
  const std::vector<Tool> tools = parse_tools(decode_text(input.bytes));
  if (tools.empty() || !Grammar::for_tools(tools).unenforced().empty()) return;
  for (const ToolStyle style : {ToolStyle::tidy, ToolStyle::vendor}) {
    const Toolbox toolbox(tools, {.calls = {1, 1}, .style = style});
    const Offer& offer = toolbox.everything();
    ExampleGenerator examples(offer.grammar, 1);
    for (int i = 0; i < 3 && offer.grammar.unenforced().empty(); ++i) {
      Json calls = Json::parse(examples.next());
      offer.restore(calls);
      if (const auto violation = validate_calls(calls, tools))
        require(false, violation->message, calls.dump());
    }
  }
}

Seeds styles_seeds() {
  Seeds seeds = read_data({"reports/tools/demo-by-agents-sdk.json", "reports/tools/nullable.json",
                           "reports/tools/nested-defs.json", "reports/tools/gemini.json",
                           "reports/tools/definitions.json"});
  seeds.emplace_back(R"([{"name":"aB","parameters":{"properties":{"cD":{"anyOf":[{"$ref":
      "#/$defs/E"},{"type":"null"}]},"c_d":{"items":{"properties":{"F":{"const":1}}}}},
      "required":["cD"],"$defs":{"E":{"properties":{"gH":{"type":"null"}},"required":["gH"]}}}}])");
  return seeds;
}

}  // namespace

const Target kReplay{"replay", run_replay, replay_seeds};
const Target kStyles{"styles", run_styles, styles_seeds};

}  // namespace needle::fuzz
