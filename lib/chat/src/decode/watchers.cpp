#include "decode/watchers.h"

#include <bit>

#include "needle/formats/text/unicode.h"

namespace needle::chat {
namespace {

// The bytes at the end that start a character and do not finish it.
std::size_t unfinished_length(std::string_view text) {
  for (std::size_t length = 1; length <= 3 && length <= text.size(); ++length) {
    const auto ones = static_cast<std::size_t>(
        std::countl_one(static_cast<unsigned char>(text[text.size() - length])));
    if (ones != 1) return ones > length ? length : 0;
  }
  return 0;
}

}  // namespace

void TextStream::write(Part part, std::string_view bytes) {
  if (!listener_) return;
  if (part != part_) flush();
  part_ = part;
  held_ += bytes;
  pass_on(held_.size() - unfinished_length(held_));
}

void TextStream::pass_on(std::size_t count) {
  if (count == 0) return;
  const std::string_view ready(held_.data(), count);
  if (valid_utf8_length(ready) == count)
    listener_(part_, ready);
  else
    listener_(part_, repair_utf8(ready));
  held_.erase(0, count);
}

}  // namespace needle::chat
