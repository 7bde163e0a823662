// What must not be written again: an object's keys, or the items of an array that are to be unique.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace needle::grammar {

// A sorted set of texts, in two blocks of memory so that a copy is cheap.
class Seen {
  struct Entry {
    std::size_t offset;
    std::size_t length;
  };

 public:
  // The texts that start with some prefix. It is a view.
  class Run {
   public:
    Run() = default;
    explicit Run(const Seen* seen) {
      if (seen != nullptr) *this = Run(seen->chars_.data(), seen->entries_);
    }

    bool empty() const { return entries_.empty(); }
    std::size_t size() const { return entries_.size(); }
    // Whether the prefix itself, which is `length` long, is among them.
    bool has_prefix_itself(std::size_t length) const {
      return !empty() && entries_[0].length == length;
    }
    // Those that go on with `c`.
    Run narrowed(std::size_t length, char32_t c) const {
      const auto next_char = [&](const Entry& entry) { return chars_[entry.offset + length]; };
      const std::span<const Entry> longer = entries_.subspan(has_prefix_itself(length) ? 1 : 0);
      return {chars_,
              {std::ranges::lower_bound(longer, c, {}, next_char),
               std::ranges::upper_bound(longer, c, {}, next_char)}};
    }

   private:
    Run(const char32_t* chars, std::span<const Entry> entries) : chars_(chars), entries_(entries) {}

    const char32_t* chars_ = nullptr;
    std::span<const Entry> entries_;
  };

  bool contains(std::u32string_view text) const {
    const auto place = find(text);
    return place != entries_.end() && text_of(*place) == text;
  }

  // `text` is not yet in the set.
  void insert(std::u32string_view text) {
    entries_.insert(find(text), {chars_.size(), text.size()});
    chars_ += text;
  }

 private:
  std::u32string_view text_of(Entry entry) const { return {&chars_[entry.offset], entry.length}; }
  std::vector<Entry>::const_iterator find(std::u32string_view text) const {
    return std::ranges::partition_point(entries_, [&](Entry e) { return text_of(e) < text; });
  }

  std::u32string chars_;
  std::vector<Entry> entries_;
};

}  // namespace needle::grammar
