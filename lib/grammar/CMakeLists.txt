needle_library(grammar schema/keywords.cpp tool_list.cpp)
target_link_libraries(needle_grammar PUBLIC needle::formats)
