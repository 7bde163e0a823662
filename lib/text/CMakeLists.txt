needle_library(
  text
  SOURCES
    src/tokenizer.cpp
  PUBLIC_HEADERS
    tokenizer.h)
target_link_libraries(needle_text PUBLIC needle::formats)
