needle_library(
  text
  SOURCES
    src/stem.cpp
    src/tokenizer.cpp
  PUBLIC_HEADERS
    tokenizer.h)
target_link_libraries(needle_text PUBLIC needle::formats)
needle_link_packaged(needle_text stemmer libstemmer.h)
# stem.cpp knows the inside of Snowball 2, which is Debian's. Homebrew has a later one.
if(NEEDLE_BUNDLE OR (LINUX AND stemmer_LIBRARY MATCHES "\\.a$"))
  target_compile_definitions(needle_text PRIVATE NEEDLE_STATIC_STEMMER)
endif()
