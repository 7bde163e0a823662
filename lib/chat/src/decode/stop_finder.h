#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace needle::chat {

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

}  // namespace needle::chat
