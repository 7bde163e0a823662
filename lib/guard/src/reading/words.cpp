#include "reading/words.h"

#include <algorithm>
#include <array>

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

// The phrases of all the tables, by their first word. A process may answer only one request, so
// this is quick to build: it allocates little, and stems nothing ahead.
class Lexicon {
 public:
  struct Phrase {
    std::string_view first;
    std::string_view rest;  // each further word, after a _
    Tag tag;
    std::uint16_t next;  // in its bucket, or 0
  };

  static const Lexicon& instance() {
    static const Lexicon lexicon;
    return lexicon;
  }

  // Calls use(phrase) for each that starts with the word.
  void for_each(const Word& word, auto use) const {
    for (auto i = exact_[bucket(word.text)]; i != 0; i = phrases_[i].next)
      if (phrases_[i].first == word.text) use(phrases_[i]);
    // A stem is the start of its word, but for its last letter.
    const std::string_view start = std::string_view(word.stem).substr(0, word.stem.size() - 1);
    for (auto i = inflected_[bucket(word.text, kStemLetters)]; i != 0; i = phrases_[i].next) {
      const std::string_view first = phrases_[i].first;
      if (first == word.text || (first.starts_with(start) && english_stem(first) == word.stem))
        use(phrases_[i]);
    }
  }

 private:
  static constexpr std::size_t kBuckets = 1024;
  static constexpr std::size_t kStemLetters = 3;  // which all forms of a word share

  static std::size_t bucket(std::string_view word, std::size_t letters = SIZE_MAX) {
    return std::hash<std::string_view>()(word.substr(0, letters)) % kBuckets;
  }

  Lexicon() {
    phrases_.reserve(4 * kBuckets);
    phrases_.emplace_back();
    for (const Entry& entry : english()) add(entry, true);
    for (const std::span<const Entry> language : other_languages())
      for (const Entry& entry : language) add(entry, false);
  }

  void add(const Entry& entry, bool is_english) {
    const bool inflects = is_english && is_inflected(entry.sense);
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
      std::uint16_t& head =
          inflects ? inflected_[bucket(first, kStemLetters)] : exact_[bucket(first)];
      phrases_.push_back(
          {first, text.substr(first.size()), {entry.sense, length, is_english, value}, head});
      head = static_cast<std::uint16_t>(phrases_.size() - 1);
    }
  }

  std::vector<Phrase> phrases_;
  std::array<std::uint16_t, kBuckets> exact_{};
  std::array<std::uint16_t, kBuckets> inflected_{};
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

// Where a space is missing from "poweroff" or "sendmail", or 0.
std::size_t seam_in(const Word& word) {
  constexpr std::size_t kLongestCompound = 20;
  if (word.is_english || word.text.size() > kLongestCompound) return 0;
  for (std::size_t seam = 4; seam + 2 <= word.text.size(); ++seam) {
    const std::string_view start = std::string_view(word.text).substr(0, seam);
    const std::string_view rest = std::string_view(word.text).substr(seam);
    const Words parts(std::string(start).append(" ").append(rest));
    if (!parts[0].is_english) continue;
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
    lexicon.for_each(word, [&](const Lexicon::Phrase& phrase) {
      if (!continues(std::span(words_).subspan(i + 1), phrase.rest)) return;
      word.tags.push_back(phrase.tag);
      word.is_english = word.is_english || phrase.tag.is_english;
    });
    std::ranges::sort(word.tags, {},
                      [](const Tag& tag) { return std::pair(-tag.length, tag.value); });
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
  Words words(spaced);
  std::string parted;
  bool has_seam = false;
  for (const Word& word : words) {
    const std::size_t seam = seam_in(word);
    has_seam = has_seam || seam > 0;
    parted.append(word.text, 0, seam).append(" ").append(word.text, seam).append(" ");
  }
  if (has_seam) words = Words(parted);
  return words;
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
