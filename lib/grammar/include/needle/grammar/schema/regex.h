// The syntax of ECMAScript's regular expressions, over code points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "needle/grammar/schema/char_set.h"

namespace needle::schema {

inline constexpr std::size_t kMaxRegexDepth = 100;
// An item is an operator or a range of characters. A repeated group counts once for each copy.
inline constexpr std::uint64_t kMaxPatternItems = 1'000'000;

struct Regex {
  static constexpr std::uint32_t kEndless = UINT32_MAX;

  enum class Kind {
    sequence,   // of `parts`
    choice,     // among `parts`
    character,  // one of `chars`
    repeat,     // parts[0], from `least` to `most` times; `text` is "?" if it is lazy
    capture,    // parts[0]
    atomic,     // parts[0], which once matched is not tried another way
    start,
    end,
    look,           // parts[0], after the opening in `text`: "?=", "?!", "?<=" or "?<!"
    word_boundary,  // `text` is "b" or "B"
    backreference,  // to the capture numbered `least`
  };

  Kind kind = Kind::sequence;
  std::vector<Regex> parts;
  CharSet chars;
  std::string text;
  std::uint32_t least = 0;
  std::uint32_t most = 0;
};

// As lenient as a web browser: a brace, a bracket or an escape with no meaning is itself. It also
// reads what schemas borrow from Python: (?i), (?s), (?P<name>...), (?>...), *+, \A, \Z and \z; and
// POSIX classes, such as [[:alpha:]].
Regex parse_regex(std::string_view source);

}  // namespace needle::schema
