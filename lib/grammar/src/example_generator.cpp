#include "needle/grammar/example_generator.h"

#include <utility>
#include <vector>

#include "match/cursor.h"
#include "needle/formats/error.h"

namespace needle {
namespace {

// Favours text that can be read, and lists that go on.
std::uint64_t weight_of(unsigned byte) {
  if (byte == '"' || byte == ',' || byte == '{' || byte == '[') return 1024;
  if (byte >= 'a' && byte <= 'z') return 256;
  return byte == '\\' ? 32 : byte < 0x7F ? 128 : 4;
}

// Some readers end a line at U+0085, U+2028 or U+2029. Every other byte is tried before these.
bool ends_line(std::string_view text, unsigned byte) {
  return (byte == 0x85 && text.ends_with("\xC2")) ||
         ((byte == 0xA8 || byte == 0xA9) && text.ends_with("\xE2\x80"));
}

// In a string that may go on with any text, the bytes that continue a declared key or the literal
// text of a pattern. Without more weight for these, an object that also allows undeclared keys
// would almost never get a declared one.
grammar::ByteSet favoured_bytes(const grammar::Cursor& cursor) {
  grammar::ByteSet bytes;
  for (const grammar::Cursor::Reading& reading : cursor.string_readings()) {
    if (!reading.strings->is_unbounded(reading.state)) continue;
    const auto edges = reading.strings->dfa().edges(reading.state);
    if (edges.size() == 1 && reading.strings->dfa().targets(reading.state)[0] != reading.state)
      bytes.insert('"');
    for (const auto& [chars, branch] : edges)
      if (chars.first == chars.last && chars.first < 0x7F) bytes.insert(chars.first);
  }
  return bytes;
}

class Walk {
 public:
  Walk(const grammar::Root& root, std::mt19937_64& random)
      : cursor_(root), trial_(root), random_(random) {}

  std::string run() {
    const std::size_t free_bytes = 50 + random_() % 500;  // after these it only heads for the end
    for (;;) {
      const bool shortest = text_.size() > free_bytes || random_() % 10 == 0;
      if (shortest && cursor_.is_complete()) break;
      // No byte may lead to the shortest ending, if that ending would repeat a key.
      if (!(shortest && add_byte(true)) && !add_byte(false)) break;
      if (text_.size() > ExampleGenerator::kMaxBytes)
        fail("the schema demands more than the limit of {} bytes for a sample",
             ExampleGenerator::kMaxBytes);
    }
    return std::move(text_);
  }

 private:
  struct Option {
    unsigned byte;
    std::uint64_t weight;
  };

  bool add_byte(bool shortest) {
    const grammar::ByteSet likely = cursor_.likely_bytes();
    const grammar::ByteSet favoured = favoured_bytes(cursor_);
    std::uint64_t total = 0;
    options_.clear();
    for (unsigned byte = 0; byte < 256; ++byte) {
      if (!likely.contains(byte)) continue;
      const std::uint64_t weight = weight_of(byte) << (favoured.contains(byte) ? 41 : 32);
      options_.push_back({byte, ends_line(text_, byte) ? 1 : weight});
      total += options_.back().weight;
    }
    while (total > 0) {
      auto chosen = options_.begin();
      for (std::uint64_t draw = random_() % total; draw >= chosen->weight; ++chosen)
        draw -= chosen->weight;
      trial_ = cursor_;
      if (trial_.step(static_cast<std::uint8_t>(chosen->byte), shortest)) {
        std::swap(cursor_, trial_);
        text_ += static_cast<char>(chosen->byte);
        return true;
      }
      total -= std::exchange(chosen->weight, 0);
    }
    return false;
  }

  grammar::Cursor cursor_;
  grammar::Cursor trial_;
  std::mt19937_64& random_;
  std::string text_;
  std::vector<Option> options_;
};

}  // namespace

std::string ExampleGenerator::next() {
  if (grammar_.is_empty()) fail("no value can satisfy the schema, so there is nothing to sample");
  return Walk(*grammar_.root_, random_).run();
}

}  // namespace needle
