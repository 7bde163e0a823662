// A request as a list of words, which is all that the guard's rules know of language.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace needle::guard {

// A run of letters, a numeral such as 1,200.50, or one of the signs % ° $ € £ and minus.
struct Word {
  std::string text;            // case-folded, and without apostrophes: "dont"
  bool is_spaced = true;       // false for the "pm" of 7pm and the "30" of 6:30
  char joint = 0;              // the : / or - between it and the word before, if it is not spaced
  bool starts_clause = false;  // it is the first word, or follows punctuation
  bool is_quoted = false;
  bool follows_bracket = false;

  bool is_numeral() const { return text.front() >= '0' && text.front() <= '9'; }
};

using Words = std::vector<Word>;

Words words_of(std::string_view text);

// The same for a name in code, such as set_light or maxRetryCount.
Words words_of_name(std::string_view name);

// `list` has single spaces between its words.
bool is_one_of(std::string_view word, std::string_view list);

// Whether two words are the same but for an English ending: light and lights, brew and brewing.
bool share_stem(std::string_view a, std::string_view b);

bool has_stem(std::span<const Word> words, std::string_view word);

}  // namespace needle::guard
