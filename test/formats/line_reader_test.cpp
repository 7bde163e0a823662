#include "needle/formats/text/line_reader.h"

#include <vector>

#include "support/catch.h"
#include "support/files.h"
#include "support/pipe.h"

namespace needle {
namespace {

using Texts = std::vector<std::string>;

// Each line's text, or "! " and its error.
Texts lines_of(std::string_view content, std::size_t most = kMaxTextBytes) {
  const test::TemporaryFolder folder;
  LineReader reader(folder.write("lines", content), most);
  Texts lines;
  while (const std::optional<Line> line = reader.next()) {
    lines.push_back(line->error ? "! " + *line->error : line->text);
    CHECK(line->number == lines.size());
  }
  return lines;
}

// For text with no surrogates.
std::string widen(std::u16string_view text, std::size_t width, bool big_endian) {
  std::string bytes;
  for (const char32_t unit : text)
    for (std::size_t i = 0; i < width; ++i)
      bytes += static_cast<char>(unit >> 8 * (big_endian ? width - 1 - i : i));
  return bytes;
}

TEST_CASE("lines end at LF, CRLF or the end of the file") {
  CHECK(lines_of("").empty());
  CHECK(lines_of("\xEF\xBB\xBF").empty());
  CHECK(lines_of("\n") == Texts{""});
  CHECK(lines_of("a") == Texts{"a"});
  CHECK(lines_of("\xEF\xBB\xBFone\r\n\nt\rwo \nthree") == Texts{"one", "", "t\rwo ", "three"});
}

TEST_CASE("wide text is split at whole code units, however it arrives") {
  const std::size_t width = GENERATE(2, 4);
  const bool big_endian = GENERATE(false, true);
  const std::u16string mark = GENERATE(u"", u"\uFEFF");
  // Between them, U+0A05 and U+0100 hold the bytes of a line feed in either order.
  const std::string bytes = widen(mark + u"ab\u0A05\u0100\u0A05\r\nb\n", width, big_endian);
  const Texts expected{"ab\u0A05\u0100\u0A05", "b"};
  CHECK(lines_of(bytes) == expected);

  test::Pipe pipe;
  LineReader reader(pipe.path());
  Texts lines;
  for (const char byte : bytes) {
    pipe.write({&byte, 1});
    if (reader.ready()) lines.push_back(reader.next()->text);
  }
  pipe.finish();
  CHECK(lines == expected);
}

TEST_CASE("a bad line carries its error, and the next one reads") {
  const Texts lines = lines_of("one\nt\xFFo\nthree\n");
  REQUIRE(lines.size() == 3);
  CHECK_THAT(lines[1], mentions("! line 2, column 2: byte 0xFF"));
  CHECK(lines[2] == "three");
  CHECK_THAT(lines_of(widen(u"a\nb", 2, false) + "c").at(1), mentions("half a character"));
}

TEST_CASE("an over-long line is reported once") {
  const std::string long_line(GENERATE(9, 200'000), 'x');
  const std::string error = "! line 2: is longer than the limit of 8 bytes";
  CHECK(lines_of("12345678\n" + long_line + "\nb\n", 8) == Texts{"12345678", error, "b"});
  CHECK(lines_of("a\n" + long_line, 8) == Texts{"a", error});
}

TEST_CASE("a line is ready as soon as it is whole") {
  test::Pipe pipe;
  LineReader reader(pipe.path());
  CHECK_FALSE(reader.ready());
  pipe.write("a\n");
  REQUIRE(reader.ready());
  CHECK(reader.next()->text == "a");
  pipe.write(" \t\nb");
  CHECK(reader.next()->is_blank());
  CHECK_FALSE(reader.ready());
  pipe.finish();
  CHECK_FALSE(reader.next()->is_blank());
  CHECK(reader.ready());
  CHECK_FALSE(reader.next());
}

TEST_CASE("what cannot be read is named") {
  const test::TemporaryFolder folder;
  CHECK_THROWS_WITH(LineReader(folder.path() / "absent"), mentions("absent: cannot open"));
  CHECK_THROWS_WITH(LineReader(folder.path()).next(), mentions("is a folder"));
}

}  // namespace
}  // namespace needle
