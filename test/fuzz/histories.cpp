// A request's history, in both of OpenAI's forms.
#include "fuzz/target.h"
#include "needle/api/messages.h"

namespace needle::fuzz {
namespace {

void run_history(const Blob& input) {
  std::string text(text_of(input.bytes));
  Json::mend_surrogates(text);
  require(!Json::mend_surrogates(text), "one pass mends every surrogate", text);
  const Json json = Json::parse(text);
  api::Fields body(json);
  const api::Messages history =
      body.find("input") != nullptr ? api::read_input_items(body) : api::read_history(body);
  require(!history.input.text.empty(), "there is something to answer", text);
  require(!history.fault || !history.warnings.empty(), "a fault is warned of", text);
}

Seeds history_seeds() {
  return {
      R"({"messages":[{"role":"system","content":"s"},{"role":"user","content":"a \ud83d"},
      {"role":"assistant","tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a"}}]},
      {"role":"tool","tool_call_id":"1","content":[{"type":"text","text":"\ud83d\ude00"}]}]})",
      R"({"instructions":"s","input":[{"role":"user","content":[{"type":"input_text","text":"a"}]},
      {"type":"reasoning","content":[{"type":"reasoning_text","text":"b"}]},{"type":"item_reference"},
      {"type":"function_call","call_id":"1","name":"f","arguments":"{}"},
      {"type":"function_call_output","call_id":"2","output":null}]})"};
}

}  // namespace

const Target kHistory{"history", run_history, history_seeds};

}  // namespace needle::fuzz
