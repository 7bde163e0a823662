needle_library(
  text
  SOURCES
    src/stem.cpp
    src/tokenizer.cpp
  PUBLIC_HEADERS
    tokenizer.h)
target_link_libraries(needle_text PUBLIC needle::formats)
needle_link_packaged(needle_text stemmer libstemmer.h)
