needle_library(
  guard
  SOURCES
    src/arguments.cpp
    src/grounding.cpp
    src/guard.cpp
    src/negation.cpp
    src/numbers.cpp
    src/overrules.cpp
    src/quantities.cpp
    src/replay.cpp
    src/triggers.cpp
    src/units.cpp
    src/words.cpp
  PUBLIC_HEADERS
    clock.h
    guard.h)
target_link_libraries(needle_guard PUBLIC needle::grammar PRIVATE needle::text)
