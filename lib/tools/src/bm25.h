#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace needle {

// The English stems of lower-case words, split at punctuation and at camelCase humps. In
// scripts that use no spaces, each character is a word.
std::vector<std::string> search_words(std::string_view text);

// Okapi BM25 over a fixed set of documents. No score depends on their order.
class Bm25 {
 public:
  void add(std::string_view document);

  // One for each document.
  std::vector<double> scores(std::string_view query) const;

 private:
  struct Posting {
    std::size_t document;
    double count;
  };

  std::unordered_map<std::string, std::vector<Posting>> postings_;
  std::vector<double> lengths_;
  double total_length_ = 0;
};

}  // namespace needle
