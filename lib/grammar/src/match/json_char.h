#pragma once

#include <array>
#include <cstdint>

#include "needle/grammar/schema/char_set.h"

namespace needle::grammar {

// One character of a JSON string, read a byte at a time: UTF-8, an escape, or a pair of escapes.
class JsonChar {
 public:
  // False if JSON has no such character. A byte may also leave nothing possible().
  [[nodiscard]] bool push(std::uint8_t byte);

  // Before the first byte of a character, and after its last.
  bool is_whole() const { return stage_ == Stage::whole; }
  bool is_escaped() const { return escaped_; }
  bool awaits_utf8() const { return stage_ == Stage::utf8; }
  char32_t value() const { return value_; }

  // What the character may yet turn out to be. Either range may be empty.
  std::array<schema::CharRange, 2> possible() const;

 private:
  enum class Stage : std::uint8_t { whole, utf8, escape, hex, low_backslash, low_u, low_hex };

  bool begin(std::uint8_t byte);
  bool push_escape(std::uint8_t byte);
  bool push_hex(std::uint8_t byte);
  bool expect_digits(Stage stage);

  Stage stage_ = Stage::whole;
  bool escaped_ = false;
  std::uint8_t left_ = 0;  // continuation bytes, or hexadecimal digits
  char32_t value_ = 0;     // the bits so far
  char32_t other_ = 0;     // the least value that so many bytes may encode, or the high surrogate
};

}  // namespace needle::grammar
