#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include <needle/needle.h>

#include "needle/formats/io/file.h"
#include "needle/formats/json.h"
#include "support/catch.h"
#include "support/files.h"

extern "C" int complete_from_c(const char* input, char* out, int capacity);

namespace needle {
namespace {

constexpr const char* kLight = "turn on the kitchen light";
constexpr const char* kLightCalls =
    R"([{"name":"set_light","arguments":{"room":"kitchen","on":true}}])";

// The bytes are wiped and freed once they are loaded.
void load(const std::string& path) {
  const Blob file = map_file(test::project_path(path));
  Bytes bytes(file.bytes.begin(), file.bytes.end());
  REQUIRE(needle_load(bytes.data(), bytes.size()) == 0);
  std::ranges::fill(bytes, 0);
}

int start_demo() {
  load("apps/demo/gen3/demo.cact");
  return needle_init(nullptr, read_text_file(test::project_path("apps/demo/tools.json")).c_str(),
                     nullptr);
}

// The envelope, or null.
Json complete(const char* input) {
  std::vector<char> out(1 << 16);
  return complete_from_c(input, out.data(), 1 << 16) < 0 ? Json() : Json::parse(out.data());
}

bool error_mentions(std::string_view text) {
  return std::string_view(needle_last_error()).find(text) != std::string_view::npos;
}

TEST_CASE("the results are counts of tokens") {
  const int prefix = start_demo();
  std::vector<char> out(1 << 16);
  const int generated = complete_from_c(kLight, out.data(), 1 << 16);
  const Json envelope = Json::parse(out.data());
  CHECK(envelope.at("function_calls").dump() == kLightCalls);
  CHECK(generated == static_cast<int>(envelope.at("token_ids").as_array().size()));
  CHECK(prefix < envelope.at("prompt_tokens").as_integer());

  const int without_tools = needle_init(nullptr, nullptr, nullptr);
  CHECK(without_tools > 0);
  CHECK(without_tools < prefix);
  CHECK(complete(kLight).at("function_calls").dump() == "[]");
}

TEST_CASE("a buffer that is too small loses nothing") {
  start_demo();
  const std::string alone = complete(kLight).at("logprobs").dump();
  const int capacity = GENERATE(0, 1, 10, 200);
  const char* first = GENERATE(as<const char*>{}, kLight, "set a timer for 5 minutes");
  needle_reset();

  std::vector<char> out(capacity + 1, '#');
  CHECK(complete_from_c(first, out.data(), capacity) < 0);
  CHECK(error_mentions("the envelope needs"));
  CHECK(out.back() == '#');
  if (capacity > 0) CHECK(out.data() == std::string(needle_last_error()).substr(0, capacity - 1));
  CHECK(complete(kLight).at("logprobs").dump() == alone);
  CHECK(complete(R"({"ok":true})").at("text").as_string() == "Done.");
}

TEST_CASE("a failure changes nothing") {
  start_demo();
  complete(kLight);
  const unsigned char junk[300] = {};
  const float pcm = 0;
  char out[200];
  CHECK(needle_load(junk, sizeof junk) < 0);
  CHECK(needle_load(nullptr, 5) < 0);
  CHECK(needle_init(nullptr, "[{", nullptr) < 0);
  CHECK(error_mentions("tools_json"));
  CHECK(needle_init(std::string(100'000, '\1').c_str(), "[]", nullptr) < 0);
  CHECK(needle_complete(kLight, &pcm, 1, 512, out, sizeof out) < 0);
  CHECK(error_mentions("speech"));
  CHECK(needle_complete(nullptr, nullptr, 0, 512, out, sizeof out) < 0);
  CHECK(needle_complete(kLight, nullptr, 0, -1, out, sizeof out) < 0);
  CHECK(needle_embed(kLight, nullptr, 0, nullptr, 0) < 0);
  CHECK(complete(std::string(100'000, '\1').c_str()).at("error_code").as_string() ==
        "context_overflow");
  CHECK(complete(R"({"ok":true})").at("text").as_string() == "Done.");
  CHECK(*needle_last_error() == '\0');
}

TEST_CASE("an embedding needs room, and no conversation") {
  load("test/data/cases/gen3-plain.cact");
  CHECK(complete(kLight).is_null());
  CHECK(error_mentions("needle_init"));
  const int dimension = needle_embed(nullptr, nullptr, 0, nullptr, 0);
  REQUIRE(dimension > 0);
  std::vector<float> vector(dimension);
  CHECK(needle_embed(kLight, nullptr, 0, vector.data(), dimension - 1) < 0);
  CHECK(needle_embed(kLight, nullptr, 0, vector.data(), dimension) == dimension);
}

TEST_CASE("threads take turns, and each has its own last error") {
  start_demo();
  constexpr int kRounds = 10;
  std::vector<int> good_rounds(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(good_rounds.size());
    for (int& good : good_rounds)
      threads.emplace_back([&good] {
        for (int round = 0; round < kRounds; ++round) {
          const bool refused = complete(nullptr).is_null() && error_mentions("NULL");
          needle_reset();
          if (refused && complete(kLight).at("function_calls").dump() == kLightCalls) ++good;
        }
      });
  }
  CHECK(good_rounds == std::vector<int>(4, kRounds));
}

}  // namespace
}  // namespace needle
