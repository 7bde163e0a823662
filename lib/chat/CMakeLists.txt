needle_library(
  chat
  model_store.cpp)
target_link_libraries(needle_chat PUBLIC needle::formats)
