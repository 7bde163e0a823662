#include "needle/text/stem.h"

#include <memory>
#include <new>

#include <libstemmer.h>

namespace needle {

std::string english_stem(std::string_view word) {
  constexpr std::size_t kLongestWord = 64;
  if (word.size() > kLongestWord) return std::string(word);
  thread_local const std::unique_ptr<sb_stemmer, decltype(&sb_stemmer_delete)> stemmer(
      sb_stemmer_new("english", "UTF_8"), sb_stemmer_delete);
  if (!stemmer) throw std::bad_alloc();
  const sb_symbol* stem =
      sb_stemmer_stem(stemmer.get(), reinterpret_cast<const sb_symbol*>(word.data()),
                      static_cast<int>(word.size()));
  if (stem == nullptr) throw std::bad_alloc();
  return {stem, stem + sb_stemmer_length(stemmer.get())};
}

}  // namespace needle
