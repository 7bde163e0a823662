needle_library(
  hub
  SOURCES
    src/model_store.cpp)
target_link_libraries(needle_hub PUBLIC needle::formats)
