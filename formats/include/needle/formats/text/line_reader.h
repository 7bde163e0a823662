// A text file or a stream, a line at a time. It never waits for more input than the line needs, so
// the other end may wait for an answer before it writes the next.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "needle/formats/io/file.h"
#include "needle/formats/text/unicode.h"

namespace needle {

struct Line {
  std::size_t number;                // from 1
  std::string text;                  // UTF-8, without its LF or CRLF
  std::optional<std::string> error;  // for malformed or over-long text; starts with "line N"

  // Whether it holds only white space. A line with an error is not blank.
  bool is_blank() const;
};

// Reads the encodings that decode_text does. Failing to open or read is an Error that names the
// file. A bad line is not: it carries its error, and the lines after it still read.
class LineReader {
 public:
  // "-" is standard input.
  explicit LineReader(const std::filesystem::path& path,
                      std::size_t most_line_bytes = kMaxTextBytes);

  // Waits for a whole line. Empty at the end of input.
  std::optional<Line> next();

  // Whether next() would return at once: with a line, or because the input has ended.
  bool ready();

  // The path, or "standard input", for messages.
  const std::string& name() const { return name_; }

 private:
  bool advance(bool wait);
  void read_more();
  bool settle_encoding();
  std::optional<Line> cut_line();
  Line decode(std::string_view bytes);

  std::string name_;
  std::size_t most_line_bytes_;
  io::File file_;
  bool ended_ = false;

  std::optional<Encoding> encoding_;
  std::string line_feed_;  // one code unit of that encoding

  std::string buffer_;
  std::size_t start_ = 0;    // of the current line in buffer_
  std::size_t scanned_ = 0;  // no line feed lies in [start_, scanned_)
  bool skipping_ = false;    // the current line has been reported as too long
  std::size_t lines_ = 0;
  std::optional<Line> waiting_;
};

}  // namespace needle
