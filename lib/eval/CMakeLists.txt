needle_library(
  eval
  SOURCES
    src/breakdown.cpp
    src/cases.cpp
    src/divergence.cpp
    src/evaluation.cpp)
target_link_libraries(needle_eval PUBLIC needle::chat PRIVATE needle::api)
