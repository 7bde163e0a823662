needle_library(
  formats
  file.cpp
  json.cpp
  json_parse.cpp
  line_reader.cpp
  unicode.cpp)
target_link_libraries(needle_formats PUBLIC fmt::fmt PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
