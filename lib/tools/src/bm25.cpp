#include "bm25.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/text/unicode.h"
#include "needle/text/stem.h"

namespace needle {
namespace {

constexpr char32_t kFirstUnspaced = 0x2E80;  // the CJK blocks, and all after them

bool is_upper(char32_t c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char32_t c) { return c >= 'a' && c <= 'z'; }

bool is_in_word(char32_t c) {
  const bool is_punctuation = c >= 0x2000 && c < 0x2070;
  return is_upper(c) || is_lower(c) || (c >= '0' && c <= '9') || (c >= 0xC0 && !is_punctuation);
}

}  // namespace

std::vector<std::string> search_words(std::string_view text) {
  std::vector<std::string> words;
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) words.push_back(english_stem(word));
    word.clear();
  };
  for (char32_t before = 0; !text.empty();) {
    const CodePoint point = first_code_point(text);
    const char32_t c = point.length == 0 ? U' ' : point.value;
    text.remove_prefix(std::max<std::size_t>(point.length, 1));
    if (!is_in_word(c) || (is_lower(before) && is_upper(c)) ||
        std::max(before, c) >= kFirstUnspaced)
      end_word();
    if (is_in_word(c)) append_utf8(word, is_upper(c) ? c - 'A' + 'a' : c);
    before = c;
  }
  end_word();
  return words;
}

void Bm25::add(std::string_view document) {
  const std::vector<std::string> words = search_words(document);
  for (const std::string& word : words) {
    std::vector<Posting>& postings = postings_[word];
    if (postings.empty() || postings.back().document != lengths_.size())
      postings.push_back({lengths_.size(), 0});
    ++postings.back().count;
  }
  total_length_ += lengths_.emplace_back(words.size());
}

std::vector<double> Bm25::scores(std::string_view query) const {
  constexpr double kSaturation = 1.2;
  constexpr double kLengthWeight = 0.75;
  std::vector<std::string> words = search_words(query);
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());

  const auto documents = static_cast<double>(lengths_.size());
  std::vector<double> scores(lengths_.size());
  for (const std::string& word : words) {
    const auto found = postings_.find(word);
    if (found == postings_.end()) continue;
    const auto holders = static_cast<double>(found->second.size());
    const double rarity = std::log(1 + (documents - holders + 0.5) / (holders + 0.5));
    for (const auto [document, count] : found->second) {
      const double length =
          1 - kLengthWeight + kLengthWeight * lengths_[document] * documents / total_length_;
      scores[document] += rarity * count * (kSaturation + 1) / (count + kSaturation * length);
    }
  }
  return scores;
}

}  // namespace needle
