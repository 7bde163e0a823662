needle_optimise_lightly()
needle_library(
  data
  SOURCES
    src/expansion.cpp
    src/lines.cpp
    src/sentences.cpp
    src/teacher.cpp
    src/values.cpp)
target_link_libraries(needle_data PUBLIC needle::grammar needle::hub PRIVATE needle::guard)
