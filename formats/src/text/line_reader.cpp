#include "needle/formats/text/line_reader.h"

#include <array>
#include <utility>

namespace needle {
namespace {

std::string_view line_feed_in(Encoding encoding) {
  using namespace std::string_view_literals;
  if (encoding == Encoding::utf16le) return "\n\0"sv;
  if (encoding == Encoding::utf16be) return "\0\n"sv;
  if (encoding == Encoding::utf32le) return "\n\0\0\0"sv;
  if (encoding == Encoding::utf32be) return "\0\0\0\n"sv;
  return "\n";
}

}  // namespace

bool Line::is_blank() const {
  return !error && text.find_first_not_of(" \t\r") == std::string::npos;
}

LineReader::LineReader(const std::filesystem::path& path, std::size_t most_line_bytes)
    : name_(input_name(path)),
      most_line_bytes_(most_line_bytes),
      file_(within(name_, [&] { return io::File::to_read(path); })) {}

std::optional<Line> LineReader::next() {
  advance(true);
  return std::exchange(waiting_, std::nullopt);
}

bool LineReader::ready() { return advance(false); }

// Returns whether a line is waiting or the input has ended.
bool LineReader::advance(bool wait) {
  for (;;) {
    if (!waiting_ && settle_encoding()) waiting_ = cut_line();
    if (waiting_ || ended_) return true;
    if (!wait && !file_.has_input()) return false;
    read_more();
  }
}

void LineReader::read_more() {
  std::array<std::uint8_t, std::size_t{1} << 16> block;
  const std::size_t count = within(name_, [&] { return file_.read(block); });
  ended_ = count == 0;
  buffer_.erase(0, start_);
  scanned_ -= std::exchange(start_, 0);
  buffer_ += text_of(std::span(block).first(count));
}

// Returns whether the encoding is known. That takes four bytes, but a complete UTF-8 line that is
// shorter must not wait for more input.
bool LineReader::settle_encoding() {
  if (encoding_) return true;
  const bool is_short_line = buffer_.find('\n') != std::string::npos &&
                             buffer_.find('\0') == std::string::npos &&
                             valid_utf8_length(buffer_) > 0;
  if (buffer_.size() < 4 && !ended_ && !is_short_line) return false;
  const auto [encoding, mark_length] = detect_encoding(bytes_of(buffer_));
  encoding_ = encoding;
  line_feed_ = line_feed_in(encoding);
  start_ = scanned_ = mark_length;
  return true;
}

std::optional<Line> LineReader::cut_line() {
  const std::string_view held = buffer_;
  const std::size_t unit = line_feed_.size();
  for (;;) {
    std::size_t end = held.find(line_feed_, scanned_);
    while (end != held.npos && (end - start_) % unit != 0) end = held.find(line_feed_, end + 1);
    const bool is_whole = end != held.npos || ended_;
    if (end == held.npos) end = ended_ ? held.size() : held.size() - (held.size() - start_) % unit;
    if (start_ == held.size()) return std::nullopt;

    const std::string_view bytes = held.substr(start_, end - start_);
    scanned_ = end;
    if (!is_whole && !skipping_ && bytes.size() <= most_line_bytes_) return std::nullopt;

    // An over-long line is reported as soon as it passes the limit, and its rest is dropped.
    start_ = scanned_ = is_whole ? std::min(end + unit, held.size()) : end;
    if (!std::exchange(skipping_, !is_whole)) return decode(bytes);
    if (!is_whole) return std::nullopt;
  }
}

Line LineReader::decode(std::string_view bytes) {
  Line line{++lines_};
  try {
    if (bytes.size() > most_line_bytes_)
      fail("line {}: is longer than the limit of {} bytes", line.number, most_line_bytes_);
    line.text = to_utf8(bytes_of(bytes), *encoding_, line.number);
    if (line.text.ends_with('\r')) line.text.pop_back();
  } catch (const Error& error) {
    line.error = error.what();
  }
  return line;
}

}  // namespace needle
