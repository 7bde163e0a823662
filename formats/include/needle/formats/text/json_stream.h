// JSON values one after another: on a line each, as in JSON Lines, or over many, as jq prints them.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "needle/formats/json.h"

namespace needle {

// Finds where each value ends, and leaves the rest to Json::parse. A value is at most
// kMaxTextBytes long. An Error gives the line and column.
class JsonStream {
 public:
  // With `split`, an array at the start of the text gives its items, and not itself.
  enum class Arrays { whole, split };
  // `line` is where the value starts.
  using Consumer = std::function<void(Json value, std::size_t line)>;

  JsonStream(Arrays arrays, Consumer consume) : arrays_(arrays), consume_(std::move(consume)) {}

  // The next line, without its line feed.
  void add_line(std::string_view text);
  // All the lines of `text`.
  void add_lines(std::string_view text);
  // A value that is still open is an Error.
  void finish();

 private:
  // Where the reader is in an array that it splits.
  enum class List { outside, opened, after_item, after_comma };

  void add(char c);
  bool take_list_mark(char c);
  void end_value();
  Json parse_value() const;

  Arrays arrays_;
  Consumer consume_;
  List list_ = List::outside;
  std::size_t line_ = 0;
  std::size_t column_ = 0;

  std::string value_;  // as much of it as has been read
  std::size_t first_line_ = 0;
  std::size_t first_column_ = 0;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace needle
