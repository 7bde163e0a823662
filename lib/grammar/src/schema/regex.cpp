#include "needle/grammar/schema/regex.h"

#include <algorithm>
#include <map>
#include <optional>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::schema {
namespace {

using Kind = Regex::Kind;

CharSet only(char32_t c) { return {{c, c}}; }

bool is_single(const CharSet& set) {
  return set.ranges().size() == 1 && set.ranges()[0].first == set.ranges()[0].last;
}

std::optional<CharSet> class_escape(char32_t letter) {
  CharSet set;
  switch (letter | 0x20) {
    case 'd':
      set = {{'0', '9'}};
      break;
    case 'w':
      set = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
      break;
    case 's':
      set = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
             {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
             {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
      break;
    default:
      return std::nullopt;
  }
  return letter >= 'a' ? set : set.complement();
}

// What [:name:] stands for inside brackets. All are ASCII.
std::optional<CharSet> posix_class(std::string_view name) {
  if (name == "alnum") return CharSet{{'0', '9'}, {'A', 'Z'}, {'a', 'z'}};
  if (name == "alpha") return CharSet{{'A', 'Z'}, {'a', 'z'}};
  if (name == "ascii") return CharSet{{0, 0x7F}};
  if (name == "blank") return CharSet{{'\t', '\t'}, {' ', ' '}};
  if (name == "cntrl") return CharSet{{0, 0x1F}, {0x7F, 0x7F}};
  if (name == "digit") return class_escape('d');
  if (name == "graph") return CharSet{{'!', '~'}};
  if (name == "lower") return CharSet{{'a', 'z'}};
  if (name == "print") return CharSet{{' ', '~'}};
  if (name == "punct") return CharSet{{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}};
  if (name == "space") return CharSet{{'\t', '\r'}, {' ', ' '}};
  if (name == "upper") return CharSet{{'A', 'Z'}};
  if (name == "word") return class_escape('w');
  if (name == "xdigit") return CharSet{{'0', '9'}, {'A', 'F'}, {'a', 'f'}};
  return std::nullopt;
}

// Java's \p{Graph} and the like, which are common in the schemas of web APIs. Its other names, such
// as Alpha, are Unicode properties too, and are read as those.
std::optional<CharSet> java_class(std::string_view name) {
  for (const char* known :
       {"Alnum", "Blank", "Cntrl", "Digit", "Graph", "Print", "Punct", "XDigit"})
    if (name == known) return posix_class(lower_case(name));
  return std::nullopt;
}

Regex around(Kind kind, Regex part) {
  Regex whole{.kind = kind};
  whole.parts.push_back(std::move(part));
  return whole;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) {}

  Regex parse() {
    count_items(source_.size());
    Regex regex = choice();
    if (!rest_.empty()) refuse("found \")\" with no \"(\" before it");
    if (last_reference_ > captures_) refuse("found a reference to a group that does not exist");
    return regex;
  }

 private:
  struct Flags {
    bool ignore_case = false;
    bool dot_is_any = false;
  };

  [[noreturn]] void refuse(std::string_view reason) const {
    fail("character {}: {}", code_points(source_.substr(0, source_.size() - rest_.size())).size(),
         reason);
  }

  void count_items(std::size_t more) {
    items_ += more;
    if (items_ > kMaxPatternItems) fail("it has more than the limit of {} items", kMaxPatternItems);
  }

  bool eat(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t next() {
    const CodePoint c = first_code_point(rest_);
    if (c.length == 0) refuse("the pattern ends too soon");
    rest_.remove_prefix(c.length);
    return c.value;
  }

  std::string_view until(char close) {
    const std::string_view text = rest_.substr(0, rest_.find(close));
    rest_.remove_prefix(text.size());
    next();
    return text;
  }

  // Reads nothing unless there are `least` digits.
  std::optional<std::uint32_t> number(std::uint32_t base, std::size_t least, std::size_t most) {
    const std::string_view digits = std::string_view("0123456789abcdef").substr(0, base);
    std::uint64_t value = 0;
    std::size_t count = 0;
    for (; count < std::min(most, rest_.size()); ++count) {
      const char c = rest_[count];
      const std::size_t digit = digits.find(c >= 'A' ? static_cast<char>(c | 0x20) : c);
      if (digit == std::string_view::npos) break;
      value = std::min<std::uint64_t>(value * base + digit, Regex::kEndless - 1);
    }
    if (count < least) return std::nullopt;
    rest_.remove_prefix(count);
    return static_cast<std::uint32_t>(value);
  }
  std::optional<std::uint32_t> decimal() { return number(10, 1, SIZE_MAX); }

  Regex choice() {
    Regex options{.kind = Kind::choice};
    do {
      Regex& sequence = options.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
        sequence.parts.push_back(repeated(atom()));
    } while (eat("|"));
    return options.parts.size() == 1 ? std::move(options.parts[0]) : std::move(options);
  }

  std::optional<std::pair<std::uint32_t, std::uint32_t>> quantifier() {
    if (eat("*")) return {{0, Regex::kEndless}};
    if (eat("+")) return {{1, Regex::kEndless}};
    if (eat("?")) return {{0, 1}};
    const std::string_view before = rest_;
    if (const auto least = eat("{") ? decimal() : std::nullopt) {
      const std::uint32_t most = eat(",") ? decimal().value_or(Regex::kEndless) : *least;
      if (eat("}")) return {{*least, most}};
    }
    rest_ = before;
    return std::nullopt;
  }

  Regex repeated(Regex part) {
    const auto counts = quantifier();
    if (!counts) return part;
    if (counts->first > counts->second) refuse("the counts of a repeat are out of order");
    Regex repeat = around(Kind::repeat, std::move(part));
    std::tie(repeat.least, repeat.most) = *counts;
    if (eat("+")) return around(Kind::atomic, std::move(repeat));
    if (eat("?")) repeat.text = "?";
    return repeat;
  }

  Regex character(const CharSet& set) const {
    return {.kind = Kind::character, .chars = flags_.ignore_case ? set.ignoring_case() : set};
  }

  Regex atom() {
    if (quantifier()) refuse("found a repeat with nothing to repeat");
    if (eat("^") || eat("\\A")) return {.kind = Kind::start};
    if (eat("$") || eat("\\Z") || eat("\\z")) return {.kind = Kind::end};
    if (eat("\\b")) return {.kind = Kind::word_boundary, .text = "b"};
    if (eat("\\B")) return {.kind = Kind::word_boundary, .text = "B"};
    if (eat("\\k<")) return named_reference('>');
    if (eat("(?P=")) return named_reference(')');
    if (eat("(")) return group();
    if (eat("[")) return {.kind = Kind::character, .chars = bracketed()};
    if (eat(".")) {
      const CharSet line_ends{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
      return character((flags_.dot_is_any ? CharSet() : line_ends).complement());
    }
    if (!eat("\\")) return character(only(next()));
    const auto capture = rest_.starts_with('0') ? std::nullopt : decimal();
    if (!capture) return character(escaped());
    last_reference_ = std::max(last_reference_, *capture);
    return {.kind = Kind::backreference, .least = *capture};
  }

  Regex named_reference(char close) {
    const auto found = names_.find(until(close));
    if (found == names_.end()) refuse("found a reference to a name that no earlier group has");
    return {.kind = Kind::backreference, .least = found->second};
  }

  Regex group() {
    const Flags outer = flags_;
    for (const char* opening : {"?=", "?!", "?<=", "?<!"}) {
      if (!eat(opening)) continue;
      Regex look = around(Kind::look, group_body(outer));
      look.text = opening;
      return look;
    }
    if (eat("?>")) return around(Kind::atomic, group_body(outer));
    if (eat("?<") || eat("?P<")) {
      names_[until('>')] = captures_ + 1;
    } else if (eat("?")) {
      read_flags();
      if (eat(")")) return {};  // the flags last to the end of the enclosing group
      if (!eat(":")) refuse("found a kind of group that ECMAScript lacks");
      return group_body(outer);
    }
    ++captures_;
    return around(Kind::capture, group_body(outer));
  }

  void read_flags() {
    for (bool on = true;;) {
      if (eat("-"))
        on = false;
      else if (eat("i"))
        flags_.ignore_case = on;
      else if (eat("s"))
        flags_.dot_is_any = on;
      else if (!eat("u"))
        return;
    }
  }

  Regex group_body(Flags outer) {
    if (++depth_ > kMaxRegexDepth)
      refuse(fmt::format("groups are nested deeper than the limit of {}", kMaxRegexDepth));
    Regex body = choice();
    if (!eat(")")) refuse("the pattern ends; expected \")\"");
    --depth_;
    flags_ = outer;
    return body;
  }

  CharSet bracketed() {
    const bool negated = eat("^");
    std::vector<CharRange> ranges;
    while (!eat("]")) {
      const CharSet from = bracketed_atom();
      ranges.insert(ranges.end(), from.ranges().begin(), from.ranges().end());
      if (rest_.starts_with("-]") || !eat("-")) continue;
      const CharSet to = bracketed_atom();
      ranges.insert(ranges.end(), to.ranges().begin(), to.ranges().end());
      // Beside a class, as in [\w-.], the dash is itself.
      const bool is_range = is_single(from) && is_single(to);
      ranges.push_back(is_range ? CharRange{from.ranges()[0].first, to.ranges()[0].first}
                                : CharRange{'-', '-'});
      if (ranges.back().first > ranges.back().last) refuse("the ends of a range are out of order");
    }
    const CharSet set = character(CharSet(std::move(ranges))).chars;
    return negated ? set.complement() : set;
  }

  CharSet bracketed_atom() {
    if (rest_.empty()) refuse("the pattern ends; expected \"]\"");
    if (const std::optional<CharSet> set = named_class()) return *set;
    return eat("\\") ? escaped() : only(next());
  }

  // Reads nothing unless [:name:] or its opposite [:^name:] comes next.
  std::optional<CharSet> named_class() {
    const std::string_view before = rest_;
    if (!eat("[:")) return std::nullopt;
    const bool negated = eat("^");
    const std::string_view name =
        rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    if (name.empty() || !eat(name) || !eat(":]")) {
      rest_ = before;
      return std::nullopt;
    }
    const std::optional<CharSet> set = posix_class(name);
    if (!set) refuse(fmt::format("\"{:.40}\" is not a POSIX class", name));
    return negated ? character(*set).chars.complement() : *set;
  }

  // What follows a backslash, where that stands for characters.
  CharSet escaped() {
    if (const auto octal = number(8, 1, 3)) return only(*octal);
    const char32_t letter = next();
    if (const auto set = class_escape(letter)) return *set;
    if (const std::size_t i = std::u32string_view(U"btnvfr").find(letter); i < 6)
      return only(static_cast<char32_t>('\b' + i));
    if (letter == 'p' || letter == 'P')
      if (const auto set = property()) return letter == 'p' ? *set : set->complement();
    if (letter == 'c' && !rest_.empty() && (rest_[0] | 0x20) >= 'a' && (rest_[0] | 0x20) <= 'z')
      return only(next() % 32);
    if (letter != 'u' && letter != 'x') return only(letter);
    if (eat("{")) {
      const auto value = number(16, 1, 8);
      if (!value || *value > kLastChar || !eat("}")) refuse("expected a code point in the braces");
      return only(*value);
    }
    const std::size_t digits = letter == 'u' ? 4 : 2;
    return only(with_low_surrogate(number(16, digits, digits).value_or(letter)));
  }

  // What follows \p: a name in braces, or the one letter of a category, as in Go and PCRE.
  std::optional<CharSet> property() {
    std::string_view name = rest_.substr(0, 1);
    if (eat("{"))
      name = until('}');
    else if (name.find_first_of("CLMNPSZ") != 0 || !eat(name))
      return std::nullopt;
    std::optional<CharSet> set = java_class(name);
    if (!set) set = unicode_property(name);
    if (!set) refuse(fmt::format("\"{:.40}\" is not a Unicode property", name));
    count_items(set->ranges().size());
    return set;
  }

  char32_t with_low_surrogate(char32_t high) {
    const std::string_view before = rest_;
    if (high >> 10 == 0xD800 >> 10 && eat("\\u"))
      if (const auto low = number(16, 4, 4); low && *low >> 10 == 0xDC00 >> 10)
        return from_surrogates(high, *low);
    rest_ = before;
    return high;
  }

  std::string_view source_;
  std::string_view rest_;
  Flags flags_;
  std::size_t depth_ = 0;
  std::size_t items_ = 0;
  std::uint32_t captures_ = 0;
  std::uint32_t last_reference_ = 0;
  std::map<std::string_view, std::uint32_t> names_;
};

}  // namespace

Regex parse_regex(std::string_view source) { return Parser(source).parse(); }

}  // namespace needle::schema
