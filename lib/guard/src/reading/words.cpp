#include "reading/words.h"

#include <algorithm>
#include <unordered_map>

#include "needle/formats/text/unicode.h"
#include "needle/text/stem.h"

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

  std::vector<Word> split() {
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
      // French elides these: n'allume pas.
      if (next_.text == "qu" || (next_.text.size() == 1 && is_among(next_.text[0], U"nldj"))) break;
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
    const bool ends_initial = c == '.' && !words_.empty() && words_.back().text.size() == 1 &&
                              is_letter(words_.back().text[0]);  // "6 p. m. tomorrow"
    next_.is_spaced = true;
    next_.follows_bracket = c == '[';
    if (is_among(c, U"\"“”«»„")) in_quotes_ = !in_quotes_;
    const Pause pause = ends_initial                     ? Pause::none
                        : is_among(c, U".;!?\n。！？；") ? Pause::sentence
                        : is_among(c, U":：")            ? Pause::colon
                        : is_among(c, U",()-–—…，、")    ? Pause::comma
                                                         : Pause::none;
    next_.pause = std::max(next_.pause, pause);
  }

  std::u32string text_;
  std::size_t at_ = 0;
  bool in_quotes_ = false;
  Word next_{.pause = Pause::sentence};
  std::vector<Word> words_;
};

// The words of these senses match in any form: "switching", "lights".
bool is_inflected(Sense sense) {
  using enum Sense;
  constexpr Sense kSenses[] = {acts,       may_act,    reads,  may_read, records, undoes,
                               switching,  polar,      topic,  place,    colour,  synonym,
                               change_key, repeat_key, timing, count_key};
  return std::ranges::count(kSenses, sense) != 0;
}

// The phrases of all the tables, by their first word.
class Lexicon {
 public:
  struct Phrase {
    std::string_view rest;  // each further word, after a _
    Tag tag;
  };

  static const Lexicon& instance() {
    static const Lexicon lexicon;
    return lexicon;
  }

  std::span<const Phrase> by_text(std::string_view text) const { return find(by_text_, text); }
  std::span<const Phrase> by_stem(const std::string& stem) const { return find(by_stem_, stem); }

 private:
  Lexicon() {
    for (const Entry& entry : english()) add(entry, true);
    for (const std::span<const Entry> language : other_languages())
      for (const Entry& entry : language) add(entry, false);
  }

  static std::span<const Phrase> find(const auto& index, const auto& key) {
    const auto found = index.find(key);
    return found != index.end() ? found->second : std::span<const Phrase>();
  }

  void add(const Entry& entry, bool is_english) {
    int value = entry.first_value;
    for (std::string_view list = entry.phrases; !list.empty();) {
      const std::string_view text = list.substr(0, list.find(' '));
      list.remove_prefix(std::min(text.size() + 1, list.size()));
      if (text == "|") {
        ++value;
        continue;
      }
      const std::string_view first = text.substr(0, text.find('_'));
      const auto length = static_cast<std::uint8_t>(1 + std::ranges::count(text, '_'));
      const Phrase phrase{text.substr(first.size()), {entry.sense, length, is_english, value}};
      (is_english && is_inflected(entry.sense) ? by_stem_[english_stem(first)] : by_text_[first])
          .push_back(phrase);
    }
  }

  std::unordered_map<std::string_view, std::vector<Phrase>> by_text_;
  std::unordered_map<std::string, std::vector<Phrase>> by_stem_;
};

// Whether the words go on as the rest of a phrase does, with no pause.
bool continues(std::span<const Word> words, std::string_view rest) {
  for (const Word& word : words) {
    if (rest.empty()) break;
    const std::string_view wanted = rest.substr(1, rest.find('_', 1) - 1);
    if (word.pause != Pause::none || word.text != wanted) return false;
    rest.remove_prefix(1 + wanted.size());
  }
  return rest.empty();
}

bool is_known(std::string_view word) {
  const Lexicon& lexicon = Lexicon::instance();
  return !lexicon.by_text(word).empty() || !lexicon.by_stem(english_stem(word)).empty();
}

// Where a space is missing from "poweroff" or "sendmail", or 0.
std::size_t seam_in(const Word& word) {
  constexpr std::size_t kLongestCompound = 20;
  if (word.is_english || word.text.size() > kLongestCompound) return 0;
  for (std::size_t seam = 4; seam + 2 <= word.text.size(); ++seam) {
    const std::string_view start = std::string_view(word.text).substr(0, seam);
    const std::string_view rest = std::string_view(word.text).substr(seam);
    if (!is_known(start)) continue;
    const Words parts(std::string(start).append(" ").append(rest));
    if (parts[1].is(Sense::particle) || parts[1].is(Sense::polar) ||
        (rest.size() > 3 && (parts[0].is(Sense::reads) || parts[0].is(Sense::acts))))
      return seam;
  }
  return 0;
}

constexpr std::size_t kLongestPhrase = 6;

}  // namespace

const Tag* Word::find(Sense sense) const {
  const auto found = std::ranges::find(tags, sense, &Tag::sense);
  return found != tags.end() ? &*found : nullptr;
}

Words::Words(std::string_view text) : words_(Splitter(text).split()) { tag(); }

void Words::tag() {
  const Lexicon& lexicon = Lexicon::instance();
  for (std::size_t i = 0; i < words_.size(); ++i) {
    Word& word = words_[i];
    word.stem = english_stem(word.text);
    for (const auto phrases : {lexicon.by_text(word.text), lexicon.by_stem(word.stem)})
      for (const Lexicon::Phrase& phrase : phrases) {
        if (!continues(std::span(words_).subspan(i + 1), phrase.rest)) continue;
        word.tags.push_back(phrase.tag);
        word.is_english = word.is_english || phrase.tag.is_english;
      }
    std::ranges::stable_sort(word.tags, std::greater(), &Tag::length);
  }
}

Words Words::of_name(std::string_view name) {
  std::string spaced;
  for (const char c : name) {
    const bool is_hump =
        c >= 'A' && c <= 'Z' && !spaced.empty() && spaced.back() >= 'a' && spaced.back() <= 'z';
    if (is_hump) spaced += ' ';
    spaced += c;
  }
  std::string parted;
  for (const Word& word : Words(spaced)) {
    const std::size_t seam = seam_in(word);
    parted.append(word.text, 0, seam).append(" ").append(word.text, seam).append(" ");
  }
  return Words(parted);
}

void Words::forget_other_languages() {
  for (Word& word : words_)
    std::erase_if(word.tags, [](const Tag& tag) { return !tag.is_english; });
}

const Word& Words::operator[](std::size_t i) const {
  static const Word nothing{.pause = Pause::sentence};
  return i < words_.size() ? words_[i] : nothing;
}

bool Words::has(Sense sense, Span span) const {
  for (std::size_t i = span.first; i < span.end; ++i)
    if ((*this)[i].is(sense)) return true;
  return false;
}

bool Words::has_stem(std::string_view stem) const {
  return std::ranges::count(words_, stem, &Word::stem) != 0;
}

bool Words::precedes(Sense sense, std::size_t end) const {
  for (std::size_t length = 1; length <= kLongestPhrase; ++length)
    for (const Tag& tag : (*this)[end - length].tags)
      if (tag.sense == sense && tag.length == length) return true;
  return false;
}

bool Words::covers(Sense sense, std::size_t i) const {
  for (std::size_t back = 0; back < kLongestPhrase; ++back)
    if ((*this)[i - back].length(sense) > back) return true;
  return false;
}

std::string Words::text(Span span) const {
  std::string text;
  for (std::size_t i = span.first; i < span.end; ++i) {
    const Word& word = (*this)[i];
    if (i > span.first && (word.is_spaced || word.joint != 0))
      text += word.is_spaced ? ' ' : word.joint;
    text += word.text;
  }
  return text;
}

}  // namespace needle::guard
