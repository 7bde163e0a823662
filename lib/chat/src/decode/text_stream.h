#pragma once

#include <string>
#include <string_view>

#include "needle/chat/decode_options.h"

namespace needle::chat {

// Passes tokens' bytes on as well-formed UTF-8. A character that is split across tokens waits for
// its end, and a byte that belongs to none becomes U+FFFD.
class TextStream {
 public:
  explicit TextStream(TextListener listener) : listener_(std::move(listener)) {}

  void write(Part part, std::string_view bytes);
  void flush() { pass_on(held_.size()); }

 private:
  void pass_on(std::size_t count);

  TextListener listener_;
  Part part_ = Part::marker;
  std::string held_;
};

}  // namespace needle::chat
