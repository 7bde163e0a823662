// A text as a list of words, each with the senses that the lexicon gives it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reading/lexicon.h"

namespace needle::guard {

// A phrase of the lexicon that starts at some word.
struct Tag {
  Sense sense;
  std::uint8_t length;  // in words
  bool is_english;
  int value;
};

// The punctuation before a word.
enum class Pause : std::uint8_t { none, comma, colon, sentence };

// A run of letters, a numeral such as 1,200.50, or one of the signs % ° $ € £ and minus.
struct Word {
  std::string text;  // case-folded, and without apostrophes: "dont"
  std::string stem;
  std::vector<Tag> tags;  // the longest first
  bool is_spaced = true;  // false for the "pm" of 7pm and the "30" of 6:30
  char joint = 0;         // the : / or - between it and the word before, if it is not spaced
  Pause pause = Pause::none;
  bool is_quoted = false;
  bool follows_bracket = false;
  bool is_english = false;  // it is somewhere in the English table

  const Tag* find(Sense sense) const;
  bool is(Sense sense) const { return find(sense) != nullptr; }
  // Of the longest phrase with that sense, or 0.
  std::size_t length(Sense sense) const { return is(sense) ? find(sense)->length : 0; }
  std::optional<int> value(Sense sense) const {
    return is(sense) ? std::optional(find(sense)->value) : std::nullopt;
  }

  bool is_numeral() const { return !text.empty() && text.front() >= '0' && text.front() <= '9'; }
  // Whether it names something, unlike "the" or "please".
  bool has_content() const { return !text.empty() && !is(Sense::plain); }
};

// The words [first, end).
struct Span {
  std::size_t first = 0;
  std::size_t end = 0;

  bool contains(std::size_t word) const { return word >= first && word < end; }
};

class Words {
 public:
  Words() = default;
  explicit Words(std::string_view text);
  // For a name in code, such as set_light, maxRetryCount or poweroff.
  static Words of_name(std::string_view name);

  // For a text that proves to be English, where "a" and "um" mean what they do in English.
  void forget_other_languages();

  // Before the first word and after the last are empty ones, so a rule can look to either side.
  const Word& operator[](std::size_t i) const;
  std::size_t size() const { return words_.size(); }
  bool empty() const { return words_.empty(); }
  auto begin() const { return words_.begin(); }
  auto end() const { return words_.end(); }
  const Word& back() const { return (*this)[size() - 1]; }

  bool has(Sense sense) const { return has(sense, {0, size()}); }
  bool has(Sense sense, Span span) const;
  bool has_stem(std::string_view stem) const;
  // Whether a phrase with this sense ends just before word `end`, or takes in word `i`.
  bool precedes(Sense sense, std::size_t end) const;
  bool covers(Sense sense, std::size_t i) const;
  // The words again, with spaces between them.
  std::string text(Span span) const;

 private:
  void tag();

  std::vector<Word> words_;
};

}  // namespace needle::guard
