#include "needle/formats/text/json_stream.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/ascii.h"

namespace needle {

void JsonStream::add_line(std::string_view text) {
  ++line_;
  column_ = 0;
  if (!value_.empty()) value_ += '\n';
  for (const char c : text) {
    if ((c & 0xC0) != 0x80) ++column_;
    add(c);
  }
  if (value_.size() > kMaxTextBytes)
    fail("line {}: starts a value that is longer than the limit of {} bytes", first_line_,
         kMaxTextBytes);
  // Only arrays and objects go on to another line.
  if (!value_.empty() && (in_string_ || depth_ == 0)) end_value();
}

void JsonStream::add_lines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    add_line(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

void JsonStream::finish() {
  if (!value_.empty()) end_value();
  if (list_ != List::outside) fail("line {}: not JSON: the text ends; expected ']'", line_);
}

void JsonStream::add(char c) {
  if (in_string_) {
    value_ += c;
    in_string_ = escaped_ || c != '"';
    escaped_ = !escaped_ && c == '\\';
    return;
  }
  if (!value_.empty() && depth_ == 0 && is_one_of(c, " \t\r,]")) end_value();  // a scalar
  if (value_.empty()) {
    if (is_one_of(c, " \t\r") || take_list_mark(c)) return;
    first_line_ = line_;
    first_column_ = std::max<std::size_t>(column_, 1);
  }
  value_ += c;
  in_string_ = c == '"';
  if (is_one_of(c, "[{")) ++depth_;
  if (is_one_of(c, "]}") && depth_ > 0 && --depth_ == 0) end_value();
}

// Takes the brackets and commas of an array that is being split.
bool JsonStream::take_list_mark(char c) {
  if (list_ == List::outside && arrays_ == Arrays::split && c == '[')
    list_ = List::opened;
  else if ((list_ == List::opened || list_ == List::after_item) && c == ']')
    list_ = List::outside;
  else if (list_ == List::after_item && c == ',')
    list_ = List::after_comma;
  else if (list_ == List::after_item)
    fail("line {}, column {}: not JSON: expected ',' or ']'", line_, column_);
  else
    return false;
  return true;
}

void JsonStream::end_value() {
  Json value = parse_value();
  value_.clear();
  arrays_ = Arrays::whole;
  if (list_ != List::outside) list_ = List::after_item;
  consume_(std::move(value), first_line_);
}

Json JsonStream::parse_value() const {
  try {
    return Json::parse(value_, first_line_);
  } catch (const Error&) {
    // Again with the columns right. In JSON Lines, a line that was cut short runs on into the
    // object on the next, and it is the first that is at fault.
    std::string text = std::string(first_column_ - 1, ' ') + value_;
    if (list_ != List::outside && first_column_ > 1) text[0] = '[';  // which adds to the depth
    if (value_.starts_with('{')) text.resize(std::min(text.find("\n{"), text.size()));
    Json::parse(text, first_line_);
    throw;
  }
}

}  // namespace needle
