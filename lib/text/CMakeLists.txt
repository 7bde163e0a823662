needle_library(
  text
  SOURCES
    src/stem.cpp
    src/tokenizer.cpp
  PUBLIC_HEADERS
    tokenizer.h)
target_link_libraries(needle_text PUBLIC needle::formats)
needle_link_packaged(needle_text stemmer libstemmer.h)
if(stemmer_LIBRARY MATCHES "\\.a$" OR TARGET ${stemmer_LIBRARY})
  target_compile_definitions(needle_text PRIVATE NEEDLE_STATIC_STEMMER)
endif()
