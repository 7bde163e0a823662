#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <needle/ndl.h>

#include "needle/formats/io/file.h"
#include "needle/formats/json.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

using ModelHandle = std::unique_ptr<ndl_model, decltype(&ndl_model_free)>;
using Handle = std::unique_ptr<ndl_conversation, decltype(&ndl_conversation_free)>;

constexpr const char* kLight = "turn on the kitchen light";
constexpr const char* kResult = R"({"ok":true})";

std::string taken(char* text) {
  std::string copy = text != nullptr ? text : "";
  ndl_free(text);
  return copy;
}

ModelHandle open(const char* path = "apps/demo/gen3/demo.cact") {
  ndl_model* model = nullptr;
  REQUIRE(ndl_model_open(test::project_path(path).string().c_str(), nullptr, &model, nullptr) ==
          NDL_OK);
  return {model, ndl_model_free};
}

Handle converse(const ModelHandle& model) {
  const Json options =
      Json::Object{{"tools", read_text_file(test::project_path("apps/demo/tools.json"))}};
  ndl_conversation* made = nullptr;
  ndl_conversation_new(model.get(), options.dump().c_str(), &made, nullptr);
  return {made, ndl_conversation_free};
}

// One key of the envelope, as JSON text. It is empty if the call fails.
std::string ask(const Handle& conversation, const char* input, const char* key = "logprobs",
                const char* options = nullptr) {
  char* envelope = nullptr;
  if (ndl_ask(conversation.get(), input, options, &envelope, nullptr) != NDL_OK) return "";
  return Json::parse(taken(envelope)).at(key).dump();
}

TEST_CASE("a turn takes a clock, and lists its corrections") {
  const Handle conversation = converse(open());
  CHECK_THAT(
      ask(conversation, "set a timer for twenty minutes", "corrected", R"({"now":"2027-01-05"})"),
      mentions(R"("to":20)"));
  CHECK(ask(conversation, kLight, "success", R"({"now":"soon"})").empty());
}

TEST_CASE("a conversation outlives its model's handle, and takes options for each turn") {
  const Handle conversation = converse(open());
  CHECK(ask(conversation, kLight, "function_calls") ==
        R"([{"name":"set_light","arguments":{"room":"kitchen","on":true}}])");
  CHECK(ask(conversation, kResult, "text") == R"("Done.")");
  CHECK(ask(conversation, kLight, "error_code", R"({"max_new_tokens":2})") == R"("truncated")");
  REQUIRE(ndl_reset(conversation.get(), nullptr) == NDL_OK);
  CHECK(ask(conversation, kLight) == ask(converse(open()), kLight));
}

TEST_CASE("the streamed text is the envelope's") {
  const Handle conversation = converse(open());
  for (const auto& [input, part, key] :
       {std::tuple(kLight, NDL_REASONING, "reasoning"), std::tuple(kResult, NDL_PROSE, "text")}) {
    REQUIRE(ndl_start(conversation.get(), input, nullptr, nullptr) == NDL_OK);
    CHECK(ndl_start(conversation.get(), input, nullptr, nullptr) == NDL_BAD_STATE);
    CHECK(ndl_reset(conversation.get(), nullptr) == NDL_BAD_STATE);
    std::string heard;
    ndl_event event = NDL_WORKING;
    char* text = nullptr;
    while (ndl_next(conversation.get(), &event, &text, nullptr) == NDL_OK &&
           event != NDL_ENVELOPE) {
      CHECK((event == part || event == NDL_WORKING));
      heard += taken(text);
    }
    CHECK_THAT(heard, mentions(Json::parse(taken(text)).at(key).as_string()));
    CHECK(ndl_next(conversation.get(), &event, &text, nullptr) == NDL_BAD_STATE);
  }
}

TEST_CASE("a cancelled turn leaves no trace, even if another's passes have finished it") {
  const ModelHandle model = open();
  const std::string alone = ask(converse(model), kLight);
  const Handle conversation = converse(model);
  REQUIRE(ndl_start(conversation.get(), "set a timer for 5 minutes", nullptr, nullptr) == NDL_OK);
  ndl_event event = NDL_WORKING;
  char* text = nullptr;
  for (int steps = GENERATE(0, 1, 5); steps > 0; --steps, ndl_free(text))
    REQUIRE(ndl_next(conversation.get(), &event, &text, nullptr) == NDL_OK);
  for (int others = GENERATE(0, 3); others > 0; --others)
    CHECK(ask(converse(model), kLight) == alone);
  ndl_cancel(conversation.get());
  if (GENERATE(false, true))
    CHECK(ndl_next(conversation.get(), &event, &text, nullptr) == NDL_CANCELLED);
  CHECK(ask(conversation, kLight) == alone);
}

TEST_CASE("threads get the answers that they would get alone, while one is cancelled") {
  const ModelHandle model = open();
  const std::vector<const char*> inputs{kLight, "weather in Oslo", "tell me a joke"};
  std::vector<std::string> alone;
  alone.reserve(inputs.size());
  for (const char* input : inputs) alone.push_back(ask(converse(model), input));

  const Handle victim = converse(model);
  std::atomic<int> wrong = 0;
  std::atomic<std::size_t> running = inputs.size() + 1;
  {
    std::vector<std::jthread> threads;
    threads.reserve(running);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      threads.emplace_back([&, i] {
        for (int round = 0; round < 4; ++round)
          wrong += ask(converse(model), inputs[i]) != alone[i] ? 1 : 0;
        --running;
      });
    threads.emplace_back([&] {
      for (int round = 0; round < 8; ++round) {
        const std::string answer = ask(victim, kLight);
        wrong += answer.empty() || answer == alone[0] ? 0 : 1;
        if (!answer.empty()) ndl_reset(victim.get(), nullptr);
      }
      --running;
    });
    for (; running > 0; std::this_thread::sleep_for(std::chrono::milliseconds(2)))
      ndl_cancel(victim.get());
  }
  CHECK(wrong == 0);
}

TEST_CASE("a role says whether an input is a request or a result") {
  const Handle conversation = converse(open());
  CHECK(ask(conversation, kResult, "success", R"({"role":"tool"})").empty());  // of no call
  CHECK(ask(conversation, kLight, "success", R"({"role":"system"})").empty());
  REQUIRE(ask(conversation, kLight, "success") == "true");
  CHECK(ask(conversation, kResult, "text", R"({"role":"user"})") != R"("Done.")");
  REQUIRE(ndl_undo(conversation.get(), nullptr) == NDL_OK);
  CHECK(ask(conversation, kResult, "text", R"({"role":"tool"})") == R"("Done.")");
}

// The next call or the transcript, which must be `expected`.
Json next_of(ndl_run* run, ndl_event expected) {
  for (ndl_event event = NDL_WORKING;;) {
    char* text = nullptr;
    REQUIRE(ndl_run_next(run, &event, &text, nullptr) == NDL_OK);
    const std::string said = taken(text);
    if (event < NDL_CALL) continue;
    REQUIRE(event == expected);
    return Json::parse(said);
  }
}

TEST_CASE("a run hands out its call, and ends as the result says") {
  const auto [result, end, succeeds] =
      GENERATE(table<const char*, std::string, bool>({{kResult, "replied", true},
                                                      {"it is on \xff", "replied", true},
                                                      {R"({"error":"no bulb"})", "replied", false},
                                                      {nullptr, "not_confirmed", false}}));
  const Handle conversation = converse(open());
  ndl_run* run = nullptr;
  REQUIRE(ndl_run_new(conversation.get(), kLight, nullptr, &run, nullptr) == NDL_OK);
  CHECK(ndl_run_give(run, result, nullptr) == NDL_BAD_STATE);
  CHECK(next_of(run, NDL_CALL).dump() ==
        R"({"name":"set_light","arguments":{"room":"kitchen","on":true},"destructive":false})");
  ndl_event event = NDL_WORKING;
  char* text = nullptr;
  CHECK(ndl_run_next(run, &event, &text, nullptr) == NDL_BAD_STATE);
  REQUIRE(ndl_run_give(run, result, nullptr) == NDL_OK);
  const Json transcript = next_of(run, NDL_TRANSCRIPT);
  CHECK(transcript.at("end").as_string() == end);
  CHECK(transcript.at("success").as_bool() == succeeds);
  CHECK(ndl_run_next(run, &event, &text, nullptr) == NDL_BAD_STATE);
  ndl_run_free(run);
}

TEST_CASE("a run that is freed early leaves no trace, and a dry one hands out no call") {
  const ModelHandle model = open();
  const Handle conversation = converse(model);
  ndl_run* run = nullptr;
  CHECK(ndl_run_new(conversation.get(), kLight, R"({"max_steps":0})", &run, nullptr) ==
        NDL_BAD_OPTIONS);
  REQUIRE(ndl_run_new(conversation.get(), kLight, nullptr, &run, nullptr) == NDL_OK);
  ndl_event event = NDL_WORKING;
  char* text = nullptr;
  REQUIRE(ndl_run_next(run, &event, &text, nullptr) == NDL_OK);
  ndl_free(text);
  ndl_run_free(run);
  CHECK(ask(conversation, kLight) == ask(converse(model), kLight));

  REQUIRE(ndl_run_new(conversation.get(), "set a timer for 5 minutes", R"({"dry_run":true})", &run,
                      nullptr) == NDL_OK);
  CHECK(next_of(run, NDL_TRANSCRIPT).at("end").as_string() == "dry_run");
  ndl_run_free(run);
}

TEST_CASE("each failure has its status and a message") {
  const ModelHandle model = open();
  const auto [options, status, mention] = GENERATE(table<const char*, ndl_status, const char*>(
      {{"{", NDL_BAD_OPTIONS, "the options"},
       {"[]", NDL_BAD_OPTIONS, "expected an object"},
       {R"({"gaurd":"on"})", NDL_BAD_OPTIONS, "gaurd"},
       {R"({"guard":"maybe"})", NDL_BAD_OPTIONS, "guard"},
       {R"({"raw":true,"system":"s"})", NDL_BAD_OPTIONS, "system"},
       {R"({"tools":[],"schema":{}})", NDL_BAD_OPTIONS, "schema"},
       {R"({"tools":"[{"})", NDL_BAD_TOOLS, "line 1"},
       {R"({"tools":[{"name":"f","parameters":false}]})", NDL_BAD_TOOLS, "f"}}));
  ndl_conversation* made = nullptr;
  char* error = nullptr;
  CHECK(ndl_conversation_new(model.get(), options, &made, &error) == status);
  CHECK_THAT(taken(error), mentions(mention));
  CHECK(made == nullptr);
}

TEST_CASE("a model that cannot be had, and null arguments") {
  ndl_model* model = nullptr;
  char* text = nullptr;
  CHECK(ndl_model_open("absent.cact", nullptr, &model, &text) == NDL_BAD_MODEL);
  CHECK_THAT(taken(text), mentions("absent.cact"));
  CHECK(ndl_model_load("junk", 4, nullptr, &model, nullptr) == NDL_BAD_MODEL);
  CHECK(ndl_model_load("junk", 4, R"({"threads":0})", &model, nullptr) == NDL_BAD_OPTIONS);
  CHECK(ndl_model_load(nullptr, 4, nullptr, &model, nullptr) == NDL_BAD_ARGUMENT);
  CHECK(ndl_model_open(nullptr, nullptr, &model, nullptr) == NDL_BAD_ARGUMENT);
  CHECK(ndl_ask(nullptr, kLight, nullptr, &text, nullptr) == NDL_BAD_ARGUMENT);
  CHECK(ndl_ask(converse(open()).get(), nullptr, nullptr, &text, nullptr) == NDL_BAD_ARGUMENT);
  ndl_cancel(nullptr);
  ndl_conversation_free(nullptr);
  ndl_model_free(nullptr);
}

TEST_CASE("a shared model has its own threads, and embeds alike") {
  const ModelHandle first = open("test/data/cases/gen3-plain.cact");
  ndl_model* made = nullptr;
  REQUIRE(ndl_model_share(first.get(), R"({"threads":3})", &made, nullptr) == NDL_OK);
  const ModelHandle second(made, ndl_model_free);
  char* json = nullptr;
  REQUIRE(ndl_model_describe(made, &json, nullptr) == NDL_OK);
  CHECK(Json::parse(taken(json)).at("threads").as_integer() == 3);

  std::size_t size = 0;
  REQUIRE(ndl_model_embed(made, nullptr, nullptr, 0, &size, nullptr) == NDL_OK);
  std::vector<float> one(size);
  std::vector<float> other(size, 1);
  CHECK(ndl_model_embed(made, kLight, one.data(), size - 1, &size, nullptr) == NDL_BAD_ARGUMENT);
  CHECK(ndl_model_embed(made, kLight, one.data(), size, &size, nullptr) == NDL_OK);
  CHECK(ndl_model_embed(first.get(), kLight, other.data(), size, &size, nullptr) == NDL_OK);
  CHECK(one == other);
}

}  // namespace
}  // namespace needle
