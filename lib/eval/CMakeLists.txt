needle_library(
  eval
  SOURCES
    src/breakdown.cpp
    src/cases.cpp
    src/dialogue.cpp
    src/divergence.cpp
    src/evaluation.cpp
    src/labels.cpp
    src/table.cpp)
target_link_libraries(needle_eval PUBLIC needle::chat)
needle_link_packaged(needle_eval csv csv.h)
