needle_library(
  guard
  arguments.cpp
  grounding.cpp
  guard.cpp
  negation.cpp
  numbers.cpp
  overrules.cpp
  quantities.cpp
  replay.cpp
  triggers.cpp
  units.cpp
  words.cpp)
target_link_libraries(needle_guard PUBLIC needle::grammar)
