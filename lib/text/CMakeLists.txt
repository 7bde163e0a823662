needle_library(text tokenizer.cpp)
target_link_libraries(needle_text PUBLIC needle::formats)
