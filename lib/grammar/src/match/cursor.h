// A place in a grammar, moved a byte at a time. cursor.cpp has the structure of JSON, and
// cursor_scalars.cpp has strings and numbers.
//
// Every alternative sees the same brackets, so they share one stack, and each level of it lists the
// shapes that still fit. That list is never longer than the grammar, however anyOf is nested.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "match/json_char.h"
#include "rules.h"

namespace needle::grammar {

class ByteSet {
 public:
  constexpr ByteSet() = default;
  constexpr explicit ByteSet(std::string_view bytes) {
    for (const char byte : bytes) insert(static_cast<std::uint8_t>(byte));
  }

  constexpr void insert(unsigned byte) { words_[byte / 64] |= std::uint64_t{1} << byte % 64; }
  constexpr void insert(unsigned first, unsigned last) {
    for (unsigned word = first / 64; word <= last / 64 && first <= last; ++word) {
      const std::uint64_t from = word == first / 64 ? kFull << first % 64 : kFull;
      words_[word] |= from & (word == last / 64 ? kFull >> (63 - last % 64) : kFull);
    }
  }
  constexpr bool contains(unsigned byte) const { return (words_[byte / 64] >> byte % 64 & 1) != 0; }

 private:
  static constexpr std::uint64_t kFull = ~std::uint64_t{0};
  std::array<std::uint64_t, 4> words_{};
};

class Cursor {
 public:
  // One shape that the value being read may have.
  struct Reading {
    const Strings* strings;  // null unless it is a string
    std::uint32_t owner;     // the shape; for a key, the index of its object among the members
    StateId state;
    bool fresh;  // it must differ from all that the container has seen
  };

  // `root` must outlive the cursor.
  explicit Cursor(const Root& root);

  // True if the text can still be finished. After false the cursor is of no further use, so try a
  // byte on a copy. With `shortest`, only bytes on a shortest way to the end are taken.
  [[nodiscard]] bool step(std::uint8_t byte, bool shortest = false);

  // A superset of the bytes that step() would take, which is quick to find.
  ByteSet likely_bytes() const;

  bool is_complete() const;
  bool has_just_ended_call() const { return phase_ == Phase::after_call; }

  // Between two characters of a string, its readings. Elsewhere, none.
  std::span<const Reading> string_readings() const;
  std::size_t string_length() const { return length_; }
  // Whether a text that the container has seen starts as this string does.
  bool may_repeat() const { return !taken_.empty(); }

 private:
  enum class Phase : std::uint8_t {
    fixed,  // text that leaves no choice, in fixed_; then comes after_fixed_
    value,
    string,
    number,
    word_end,  // only as after_fixed_
    first_item,
    after_item,
    first_key,
    key,
    after_member,
    first_call,
    tool_name,
    after_call,
    done,
  };
  enum class Kind : std::uint8_t { root, calls, array, object };

  // One shape that an open container may have.
  struct Member {
    ShapeId shape;
    RuleId next = kNone;        // for the value that is being read
    std::uint32_t missing = 0;  // required keys
    bool unique = false;
  };

  struct Container {
    Kind kind = Kind::root;
    std::uint32_t depth = 0;
    std::size_t count = 0;  // of finished values
    std::vector<Member> members;
    std::shared_ptr<Seen> seen;  // copied before a change, if other cursors hold it
    std::shared_ptr<const Container> outer;
  };

  template <typename Form>
  const Form& form(ShapeId shape) const {
    return *rules_->shapes[shape].as<Form>();
  }
  // Whether only what the schema requires may be written here.
  bool only_required(bool shortest) const { return shortest || open_.depth >= kMaxFreeDepth; }
  bool is_in_string() const {
    return phase_ == Phase::string || phase_ == Phase::key || phase_ == Phase::tool_name;
  }

  bool expect(std::string_view text, Phase then);
  bool step_fixed(std::uint8_t byte);
  bool begin_value(std::uint8_t byte, bool shortest);
  template <typename Form, typename Fits>
  bool gather(const Fits& fits);
  template <typename Form>
  bool open(Kind kind, bool shortest);
  bool close();
  bool end_value();
  bool prepare_item(bool shortest);
  bool prepare_key(bool shortest);
  bool end_key();
  bool prepare_call(bool shortest);
  bool end_calls();

  void begin_string();
  bool step_string(std::uint8_t byte, bool shortest);
  bool can_take(const Reading& reading, bool shortest) const;
  bool end_string();
  bool step_number(std::uint8_t byte, bool shortest);
  bool can_end_number(const Reading& reading) const;
  bool has_unseen_value(ShapeId id) const;
  bool has_unseen_number(const Numbers& numbers, const NumberText& start) const;
  bool has_seen(std::u32string_view text) const { return open_.seen && open_.seen->contains(text); }
  void mark_seen(std::u32string_view text);
  static std::u32string name_of(std::string_view scalar);

  const Rules* rules_;
  const CallList* calls_;  // null in the grammar of one schema
  Phase phase_ = Phase::value;
  Phase after_fixed_ = Phase::done;
  std::string_view fixed_;
  Container open_;  // the innermost
  std::vector<Reading> readings_;

  // The scalar being read.
  bool records_ = false;  // whether the container will need it to detect repeats
  std::u32string text_;   // if so
  Seen::Run taken_;
  JsonChar char_;
  std::size_t length_ = 0;
  NumberText number_;
};

}  // namespace needle::grammar
