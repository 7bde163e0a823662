#include "needle/text/stem.h"

#include <memory>
#include <new>

// libstemmer.h finds a stemmer by name, so using it links those of thirty languages, whose tables
// take 0.3 ms and 0.7 MB to relocate at every start. A static library also has the functions that
// Snowball generates for one language, though their header is not packaged.
#ifdef NEEDLE_STATIC_STEMMER
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
struct SN_env {  // its first members
  unsigned char* text;
  int cursor;
  int length;
};
SN_env* english_UTF_8_create_env();
void english_UTF_8_close_env(SN_env* env);
int english_UTF_8_stem(SN_env* env);
int SN_set_current(SN_env* env, int size, const unsigned char* text);
// NOLINTEND(readability-identifier-naming)
}
#else
#include <libstemmer.h>
#endif

namespace needle {

std::string english_stem(std::string_view word) {
  constexpr std::size_t kLongestWord = 64;
  if (word.empty() || word.size() > kLongestWord) return std::string(word);
  const auto* bytes = reinterpret_cast<const unsigned char*>(word.data());
  const auto size = static_cast<int>(word.size());
#ifdef NEEDLE_STATIC_STEMMER
  const std::unique_ptr<SN_env, decltype(&english_UTF_8_close_env)> env(english_UTF_8_create_env(),
                                                                        english_UTF_8_close_env);
  if (!env || SN_set_current(env.get(), size, bytes) < 0 || english_UTF_8_stem(env.get()) < 0)
    throw std::bad_alloc();
  return {env->text, env->text + env->length};
#else
  const std::unique_ptr<sb_stemmer, decltype(&sb_stemmer_delete)> stemmer(
      sb_stemmer_new("english", "UTF_8"), sb_stemmer_delete);
  const sb_symbol* stem = stemmer ? sb_stemmer_stem(stemmer.get(), bytes, size) : nullptr;
  if (stem == nullptr) throw std::bad_alloc();
  return {stem, stem + sb_stemmer_length(stemmer.get())};
#endif
}

}  // namespace needle
