needle_library(
  formats
  archive.cpp
  crc32.cpp
  directory.cpp
  file.cpp
  geometry.cpp
  header.cpp
  identify.cpp
  json.cpp
  json_parse.cpp
  layout.cpp
  line_reader.cpp
  shape.cpp
  trailer.cpp
  unicode.cpp
  vocabulary.cpp)
target_link_libraries(needle_formats PUBLIC fmt::fmt PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
