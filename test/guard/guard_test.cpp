#include "needle/guard/guard.h"

#include "needle/formats/error.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/ascii.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

using namespace std::chrono_literals;

constexpr Now kNow{2026y / 6 / 10, 14 * 60 + 30};

const std::vector<Tool>& tools() {
  static const auto list =
      parse_tools(read_text_file(test::project_path("test/data/guard/tools.json")));
  return list;
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + separator.size()) {
    end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trimmed(text.substr(start, end - start)));
  }
  return parts;
}

// "room=hall, on=true". A value that is not JSON is a string.
Json arguments_in(std::string_view text) {
  Json arguments = Json::Object{};
  for (const std::string& pair : split(text, ", ")) {
    const std::string key = pair.substr(0, pair.find('='));
    const std::string value = pair.substr(key.size() + 1);
    try {
      arguments.set(key, Json::parse(value));
    } catch (const Error&) {
      arguments.set(key, value);
    }
  }
  return arguments;
}

Json::Array calls_in(std::string_view text) {
  Json::Array calls;
  for (const std::string& call : split(text, " ; ")) {
    const std::string name = call.substr(0, call.find(' '));
    calls.emplace_back(
        Json::Object{{"name", name}, {"arguments", arguments_in(call.substr(name.size()))}});
  }
  return calls;
}

Review review(std::string_view calls, const Evidence& evidence) {
  return review_calls(calls_in(calls), tools(), evidence);
}

// "ok", a reason, or the corrected arguments.
std::string verdict_on(const Review& whole, std::size_t call = 0) {
  const Review one{{whole.calls[call]}, {whole.verdicts[call]}};
  if (one.withholds(0, Guard::on)) return one.withheld(Guard::on)[0].at("reason").as_string();
  return one.corrected(Guard::on).empty() ? "ok"
                                          : one.delivered(Guard::on)[0].at("arguments").dump();
}

TEST_CASE("each request gets its verdict") {
  std::size_t count = 0;
  for (const std::string& line :
       split(read_text_file(test::project_path("test/data/guard/requests.txt")), "\n")) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string> columns = split(line, " | ");
    const Review found = review(columns.at(1), {.request = columns[0], .now = kNow});
    const std::vector<std::string> verdicts = split(columns.at(2), " ; ");
    CAPTURE(line);
    REQUIRE(verdicts.size() == found.calls.size());
    for (std::size_t i = 0; i < verdicts.size(); ++i, ++count) {
      const bool is_corrected = verdicts[i].find('=') != std::string::npos;
      CHECK(verdict_on(found, i) ==
            (is_corrected ? arguments_in(verdicts[i]).dump() : verdicts[i]));
      CHECK(found.withholds(i, Guard::strict) >= found.withholds(i, Guard::on));
    }
    CHECK(Json(found.delivered(Guard::off)).dump() == Json(found.calls).dump());
  }
  CHECK(count > 200);
}

TEST_CASE("a correction names its place among the delivered calls") {
  const Review found =
      review("start_vacuum ; set_light room=hall, on=true ; set_timer minutes=1",
             {.request = "don't vacuum, turn on the hall light and time twenty minutes"});
  CHECK(Json(found.corrected(Guard::on)).dump() ==
        R"([{"call":1,"name":"set_timer","argument":"minutes","from":1,"to":20,)"
        R"("why":"the request says \"twenty minutes\""}])");
  CHECK(found.corrected(Guard::off).empty());
  CHECK(found.validation(Guard::on).ungrounded.empty());
  CHECK(found.validation(Guard::off).ungrounded == std::vector<std::string>{"set_timer.minutes"});
}

TEST_CASE("a missing value comes with a question") {
  const auto question = [](std::string_view request, std::string_view call) {
    return review(call, {.request = request}).withheld(Guard::on).at(0).at("question").dump();
  };
  CHECK(question("set a timer", "set_timer minutes=5") == R"("How many minutes?")");
  CHECK(question("wake me", R"(set_alarm time="07:00")") == R"("At what time?")");
  CHECK(question("add milk", "add_item list=shopping, item=milk") ==
        R"("Which list: shopping or to-do?")");
  CHECK(question("send a text saying hi", "send_message to=Ben, text=hi") == R"("To whom?")");
  CHECK_THROWS_WITH(question("don't set a timer", "set_timer minutes=5"), mentions("question"));
}

TEST_CASE("a value may come from an earlier turn, a result or the system text") {
  const std::string call = "set_light room=hall, on=false";
  CHECK(verdict_on(review(call, {.request = "turn it off"})) == "missing_value");
  CHECK(verdict_on(review(
            call, {.request = "turn it off", .earlier_requests = {"hall light on"}})) == "ok");
  CHECK(verdict_on(review(call, {.request = "turn it off", .system = "location: Hall"})) == "ok");
  CHECK(verdict_on(review("set_timer minutes=12", {.request = "time the pasta as the recipe says",
                                                   .results = {R"([{"minutes":12}])"}})) == "ok");
  // The request itself comes first.
  CHECK(verdict_on(review("set_timer minutes=5",
                          {.request = "now a timer for ten minutes",
                           .earlier_requests = {"a timer for 5 minutes"}})) == R"({"minutes":10})");
  CHECK(verdict_on(review("set_timer minutes=5", {.request = "a timer for ten minutes",
                                                  .system = "default timer: 5 minutes"})) ==
        R"({"minutes":10})");
}

TEST_CASE("without a clock, only a whole date is corrected") {
  const std::string call = "get_weather city=Oslo, date=2024-01-01";
  CHECK(verdict_on(review(call, {.request = "weather in Oslo tomorrow"})) == "ok");
  CHECK(verdict_on(review(call, {.request = "weather in Oslo on 3 May 2027"})) ==
        R"({"city":"Oslo","date":"2027-05-03"})");
}

TEST_CASE("a request that the model could not see whole gets no call") {
  CHECK(verdict_on(review("start_vacuum", {.request = "vacuum", .request_was_cut = true})) ==
        "request_too_long");
}

TEST_CASE("a tool takes a date by its format, its name or its description") {
  const auto with = [](const std::string& property) {
    return takes_date(parse_tools(R"({"name":"f","parameters":{"type":"object","properties":{)" +
                                  property + "}}}")[0]);
  };
  CHECK(with(R"("a":{"anyOf":[{"type":"string","format":"date-time"}]})"));
  CHECK(with(R"("a":{"type":"object","properties":{"dueDate":{"type":"string"}}})"));
  CHECK(with(R"("a":{"type":"string","description":"As YYYY-MM-DD"})"));
  CHECK_FALSE(with(R"("update":{"type":"string","format":"time"})"));
  CHECK_FALSE(with(R"("sort":{"enum":["date","name"]})"));
}

}  // namespace
}  // namespace needle
