// JSON, Unicode and files.
#include <filesystem>
#include <limits>

#include "needle/formats/io/file.h"
#include "needle/formats/json.h"
#include "needle/formats/text/unicode.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Pair = std::pair<std::string_view, const char*>;

TEST_CASE("JSON keeps the order of keys and the spelling of numbers") {
  const std::string compact =
      R"({"z":[1.0,1e2,-0.5,123456789012345678901234567890],"a":{"é":null,"":true}})";
  CHECK(Json::parse(compact).dump() == compact);
  CHECK(Json::parse(R"( [ "\u00e9\ud83d\ude00\/" , "\u0000\n\"" ] )").dump() ==
        R"(["é😀/","\u0000\n\""])");
}

TEST_CASE("bad JSON is refused, with its place") {
  for (const auto& [text, mention] : {Pair{"", "line 1"},
                                      {"[1,\n 2,]", "line 2"},
                                      {"1 2", "column"},
                                      {R"({"a":1,"a":2})", "twice"},
                                      {"1e999", "1e999"},
                                      {"\"\xFF\"", "line 1"},
                                      {R"("\ud800")", "line 1"}}) {
    CAPTURE(text);
    CHECK_THROWS_WITH(Json::parse(text), mentions(mention));
  }
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(Json::parse(nested(Json::kMaxDepth)).is_array());
  CHECK_THROWS_AS(Json::parse(nested(Json::kMaxDepth + 1)), Error);
}

TEST_CASE("JSON values say what they are not") {
  const Json value = Json::parse(R"({"whole":3.0,"part":3.5,"big":9223372036854775807})");
  CHECK(value.at("whole").as_integer() == 3);
  CHECK(value.at("big").as_integer() == INT64_MAX);
  CHECK_THROWS_WITH(value.at("part").as_integer(), mentions("3.5"));
  CHECK_THROWS_WITH(value.at("part").as_string(), "found a number; expected a string");
  CHECK_THROWS_WITH(value.at("absent"), mentions("absent"));
}

TEST_CASE("what is dumped is always JSON") {
  Json object = Json::Object{{"a", 0.1F}, {"b", std::numeric_limits<double>::infinity()}};
  object.set("c", "\xFF");
  object.set("a", 0.3F);
  CHECK(object.dump() == "{\"a\":0.3,\"b\":null,\"c\":\"\xEF\xBF\xBD\"}");
}

TEST_CASE("every code point survives UTF-8") {
  std::size_t wrong = 0;
  for (char32_t value = 0; value <= 0x10FFFF; value = value == 0xD7FF ? 0xE000 : value + 1) {
    std::string text;
    append_utf8(text, value);
    const CodePoint read = first_code_point(text);
    wrong += read.value != value || read.length != text.size() ? 1 : 0;
  }
  CHECK(wrong == 0);
}

TEST_CASE("overlong forms, surrogates and fragments are not UTF-8") {
  for (const std::string bad : {"\xC0\x80", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80",
                                "\xF4\x90\x80\x80", "\xE2\x96", "\x80", "\xFF"}) {
    CHECK(valid_utf8_length("é" + bad) == 2);
    CHECK(repair_utf8(bad + "a").size() == 3 * bad.size() + 1);
  }
  CHECK(describe_position("a\néb", 4) == "line 2, column 2");
}

TEST_CASE("text is read however it was saved") {
  for (const std::string_view saved :
       {"a😀"sv, "\xEF\xBB\xBF\x61😀"sv, "\xFF\xFE\x61\0\x3D\xD8\0\xDE"sv,
        "\xFE\xFF\0a\xD8\x3D\xDE\0"sv, "\xFF\xFE\0\0a\0\0\0\0\xF6\1\0"sv, "\0\0\0a\0\1\xF6\0"sv})
    CHECK(decode_text(bytes_of(saved)) == "a😀");
  for (const std::string_view bad :
       {"a\xE9"sv, "a\0\x19\x20"sv, "\xFF\xFE\x61\0\x3D\xD8"sv, "\xFF\xFE\x61\0b"sv})
    CHECK_THROWS_WITH(decode_text(bytes_of(bad)), mentions("line 1, column 2"));
}

TEST_CASE("a file that cannot be read is named") {
  const test::TemporaryFolder folder;
  CHECK(map_file(folder.write("empty", "")).bytes.empty());
  CHECK_THROWS_WITH(map_file(folder.path() / "absent"), mentions("absent: cannot open"));
  CHECK_THROWS_WITH(map_file(folder.path()), mentions("is a folder"));
  fs::resize_file(folder.path() / "empty", kMaxTextBytes + 1);
  CHECK_THROWS_WITH(read_text_file(folder.path() / "empty"), mentions("64 MiB"));
}

}  // namespace
}  // namespace needle
