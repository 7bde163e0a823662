needle_library(
  tools
  SOURCES
    src/bm25.cpp
    src/key_map.cpp
    src/offer.cpp
    src/style.cpp
    src/tidy_schema.cpp
    src/toolbox.cpp
    src/triggers.cpp
  PUBLIC_HEADERS
    lru_cache.h
    offer.h
    toolbox.h)
target_link_libraries(needle_tools PUBLIC needle::grammar PRIVATE needle::guard needle::text)
