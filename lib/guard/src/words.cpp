#include "words.h"

#include <algorithm>

#include "needle/formats/text/unicode.h"

namespace needle::guard {
namespace {

bool is_among(char32_t c, std::u32string_view set) { return set.find(c) != set.npos; }
bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }

bool is_letter(char32_t c) {
  const bool is_symbol = (c >= 0x2000 && c < 0x2C00) || (c >= 0x3000 && c < 0x3040) ||
                         (c >= 0xFF00 && c < 0xFF20) || c >= 0x1F000;
  return (c >= 'a' && c <= 'z') || (c >= 0xC0 && !is_symbol);
}

class Splitter {
 public:
  explicit Splitter(std::string_view text) {
    const std::string folded = case_folded(text);
    for (std::string_view rest = folded; !rest.empty();) {
      const CodePoint point = first_code_point(rest);
      text_ += point.value;
      rest.remove_prefix(point.length);
    }
  }

  Words split() {
    while (at_ < text_.size()) {
      const char32_t c = peek();
      if (is_letter(c))
        read_letters();
      else if (is_digit(c) || (c == '.' && next_.is_spaced && is_digit(peek(1))))
        read_numeral();
      else
        read_sign(text_[at_++]);
    }
    return std::move(words_);
  }

 private:
  char32_t peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : U' ';
  }
  void take() { append_utf8(next_.text, text_[at_++]); }

  void end_word() {
    next_.is_quoted = in_quotes_;
    words_.push_back(std::move(next_));
    next_ = {.is_spaced = false};
  }

  void read_letters() {
    while (is_letter(peek())) {
      take();
      if (!is_among(peek(), U"'’´`ʼ") || !is_letter(peek(1))) continue;
      ++at_;
      if (is_one_of(next_.text, "n l d j qu")) break;  // French elides these: n'allume pas
    }
    end_word();
  }

  void read_numeral() {
    if (peek() == '.') next_.text = "0";
    while (is_digit(peek()) || (is_among(peek(), U".,") && is_digit(peek(1)))) take();
    end_word();
  }

  void read_sign(char32_t c) {
    const bool is_minus =
        is_among(c, U"-−") && next_.is_spaced && (is_digit(peek()) || is_among(peek(), U".$€£"));
    if (is_minus || is_among(c, U"%°$€£")) {
      append_utf8(next_.text, is_minus ? U'-' : c);
      return end_word();
    }
    if (!next_.is_spaced && is_among(c, U":/-") && (is_digit(peek()) || c != ':') &&
        (is_digit(peek()) || is_letter(peek()))) {
      next_.joint = static_cast<char>(c);
      return;
    }
    if (c == '.' && !next_.is_spaced && is_letter(peek())) return;  // as in a file's name
    next_.is_spaced = true;
    next_.follows_bracket = c == '[';
    if (is_among(c, U"\"“”«»„")) in_quotes_ = !in_quotes_;
    if (is_among(c, U",.;:!?()\n-–—…，。、！？；：")) next_.starts_clause = true;
  }

  std::u32string text_;
  std::size_t at_ = 0;
  bool in_quotes_ = false;
  Word next_{.starts_clause = true};
  Words words_;
};

// Whether `longer` is `stem` with an ending, which may drop its last e or double its last letter.
bool is_inflection(std::string_view stem, std::string_view longer) {
  if (stem.size() < 3) return false;
  const char last = stem.back();
  if (last == 'e' && longer.starts_with(stem.substr(0, stem.size() - 1)) &&
      longer.substr(stem.size() - 1) == "ing")
    return true;
  if (!longer.starts_with(stem)) return false;
  std::string_view ending = longer.substr(stem.size());
  if (ending.size() > 2 && ending.front() == last) ending.remove_prefix(1);
  return is_one_of(ending, "s es d ed ing");
}

}  // namespace

Words words_of(std::string_view text) { return Splitter(text).split(); }

Words words_of_name(std::string_view name) {
  std::string spaced;
  for (const char c : name) {
    const bool is_hump =
        c >= 'A' && c <= 'Z' && !spaced.empty() && spaced.back() >= 'a' && spaced.back() <= 'z';
    if (is_hump) spaced += ' ';
    spaced += c;
  }
  return words_of(spaced);
}

bool is_one_of(std::string_view word, std::string_view list) {
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(' ', start), list.size());
    if (list.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

bool share_stem(std::string_view a, std::string_view b) {
  return a == b || is_inflection(a, b) || is_inflection(b, a);
}

bool has_stem(std::span<const Word> words, std::string_view word) {
  return std::ranges::any_of(words, [&](const Word& each) { return share_stem(each.text, word); });
}

}  // namespace needle::guard
