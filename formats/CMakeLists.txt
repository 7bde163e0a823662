needle_library(
  formats
  archive.cpp
  archive_writer.cpp
  case_fold.cpp
  crc32.cpp
  directory.cpp
  file.cpp
  geometry.cpp
  header.cpp
  identify.cpp
  json.cpp
  json_parse.cpp
  json_stream.cpp
  layout.cpp
  line_reader.cpp
  nd_array.cpp
  npy.cpp
  pickle/contents.cpp
  pickle/globals.cpp
  pickle/machine.cpp
  pickle/value.cpp
  safetensors.cpp
  sentencepiece.cpp
  shape.cpp
  tensor_file.cpp
  trailer.cpp
  unicode.cpp
  vocabulary.cpp
  zip.cpp)

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
target_include_directories(needle_formats SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(
  needle_formats
  PUBLIC fmt::fmt
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${UTF8PROC_LIBRARY})
