// The C interface's options, and the clock that one of them sets.
#include "fuzz/target.h"
#include "needle/formats/io/file.h"
#include "needle/guard/clock.h"
#include "needle/ndl.h"
#include "support/files.h"

namespace needle::fuzz {
namespace {

ndl_model* demo_model() {
  static ndl_model* const model = [] {
    ndl_model* opened = nullptr;
    ndl_model_open(test::project_path("apps/demo/gen3/demo.cact").c_str(), nullptr, &opened,
                   nullptr);
    return opened;
  }();
  return model;
}

void run_options(const Blob& input) {
  const std::string text(text_of(input.bytes));
  ndl_conversation* conversation = nullptr;
  char* error = nullptr;
  const ndl_status status = ndl_conversation_new(demo_model(), text.c_str(), &conversation, &error);
  require(status == NDL_OK || status == NDL_BAD_OPTIONS || status == NDL_BAD_TOOLS,
          "the options or the tools are blamed", text);
  require((status == NDL_OK) == (error == nullptr), "a failure has a message", text);
  ndl_free(error);
  ndl_conversation_free(conversation);
}

Seeds options_seeds() {
  return {
      R"({"tools":[{"name":"f","parameters":{"a":"int"}}],"system":"s","tool_style":"vendor","max_tools":2,"now":"none"})",
      R"({"schema":"{\"type\":\"object\"}","local_times":true,"guard":"strict","think":"off","explain":true})",
      R"({"raw":true,"temperature":0.5,"top_k":3,"top_p":0.9,"seed":-1,"max_new_tokens":9,"min_confidence":0})"};
}

// The input is read as a system text, and then as the value of --now.
void run_clock(const Blob& input) {
  const std::string text(text_of(input.bytes));
  std::vector<std::string> warnings;
  if (const std::optional<Now> now = WallClock::none().read(text, warnings)) {
    require(now->minute.value_or(0) >= 0 && now->minute < 24 * 60, "a time is in its day", text);
    const std::optional<Now> told =
        WallClock::none().read(with_date_entry(text, now->day), warnings);
    require(told && told->day == now->day && !told->minute, "a day is read as it was told", text);
  } else {
    require(date_entry(text).has_value() == !warnings.empty(), "a bad date has a warning", text);
  }
  const std::optional<Now> given = WallClock::parse(text).read("", warnings);
  const std::optional<Now> entry = WallClock::none().read("date: " + text, warnings);
  require(given ? entry && entry->day == given->day && entry->minute == given->minute : !entry,
          "--now and the system text agree", text);
}

Seeds clock_seeds() {
  return {"none", "2026-03-02", "2024-02-29 Thursday 09:30 pm", "2026-03-02T09:30:00.25+01:00",
          "birth date: 1990-01-01; Current date: 2026-03-02 Mon 09:30\ncity: Oslo"};
}

}  // namespace

const Target kOptions{"options", run_options, options_seeds};
const Target kClock{"clock", run_clock, clock_seeds};

}  // namespace needle::fuzz
