// What follows an answer as it is written: for loops, for stop sequences, and to pass its text on.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/decode_options.h"
#include "needle/formats/text/vocabulary.h"

namespace needle::chat {

// Notices a text that has begun to repeat itself: the same run of tokens, three or more times in a
// row, and 32 tokens or more in all.
class LoopDetector {
 public:
  // Call it once for each token, with the tokens so far.
  void observe(std::span<const TokenId> tokens) {
    for (std::size_t period = 1; period <= kLongestPeriod && period < tokens.size(); ++period) {
      std::size_t& repeated = repeated_[period - 1];
      repeated = tokens.back() == tokens[tokens.size() - 1 - period] ? repeated + 1 : 0;
      found_ = found_ || period + repeated >= std::max(3 * period, kShortestLoop);
    }
  }

  bool has_found_loop() const { return found_; }

 private:
  static constexpr std::size_t kLongestPeriod = 64;
  static constexpr std::size_t kShortestLoop = 32;

  // For each period, how many of the last tokens equal the one a period before.
  std::array<std::size_t, kLongestPeriod> repeated_{};
  bool found_ = false;
};

// Watches a growing text for stop sequences.
class StopFinder {
 public:
  explicit StopFinder(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  // Where the first one starts, at `from` or later.
  std::optional<std::size_t> find(std::string_view text, std::size_t from) const {
    std::size_t first = std::string_view::npos;
    for (const std::string& stop : stops_) first = std::min(first, text.find(stop, from));
    return first != std::string_view::npos ? std::optional(first) : std::nullopt;
  }

  // The length of the text without an end that may yet grow into one. It is `from` at least.
  std::size_t settled_length(std::string_view text, std::size_t from) const {
    const auto may_grow = [&](const std::string& stop) {
      return stop.starts_with(text.substr(from));
    };
    while (from < text.size() && std::ranges::none_of(stops_, may_grow)) ++from;
    return from;
  }

 private:
  std::vector<std::string> stops_;
};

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
