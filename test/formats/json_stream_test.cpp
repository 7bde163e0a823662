#include "needle/formats/text/json_stream.h"

#include "support/catch.h"

namespace needle {
namespace {

// Each value, after the line that it starts on.
std::string read_all(std::string_view text, JsonStream::Arrays arrays = JsonStream::Arrays::split) {
  std::string out;
  JsonStream stream(arrays, [&](const Json& value, std::size_t line) {
    out += std::to_string(line) + ':' + value.dump() + ' ';
  });
  stream.add_lines(text);
  stream.finish();
  return out;
}

TEST_CASE("values may follow one another on any lines") {
  CHECK(read_all("{\n\"a\": \"}\\\"\\\\\"\r\n}{}\n\n1 true\n[2]") ==
        R"(1:{"a":"}\"\\"} 3:{} 5:1 5:true 6:[2] )");
  CHECK(read_all("[\n{},\n[1],2]") == "2:{} 3:[1] 3:2 ");
  CHECK(read_all("[\n{},\n[1],2]", JsonStream::Arrays::whole) == "1:[{},[1],2] ");
}

TEST_CASE("a fault among several values has its line and column") {
  CHECK_THROWS_WITH(read_all("{}\n{} {x}"), mentions("line 2, column 5"));
  CHECK_THROWS_WITH(read_all("{}\n{\"a\":\n{}\n{}"), mentions("line 2"));
  CHECK_THROWS_WITH(read_all("{\"a\n{}"), mentions("line 1"));
  CHECK_THROWS_WITH(read_all("[{}\n{}]"), mentions("line 2, column 1"));
  for (const char* text : {"[{}", "[{},]", "[,{}]", "{},{}", "{}}", "[{}]]"})
    CHECK_THROWS_WITH(read_all(text), mentions("not JSON"));
}

}  // namespace
}  // namespace needle
