needle_library(
  formats
  SOURCES
    src/cact/archive.cpp
    src/cact/archive_writer.cpp
    src/cact/geometry.cpp
    src/cact/header.cpp
    src/cact/layout.cpp
    src/cact/trailer.cpp
    src/checkpoint/nd_array.cpp
    src/checkpoint/pickle/contents.cpp
    src/checkpoint/pickle/globals.cpp
    src/checkpoint/pickle/machine.cpp
    src/checkpoint/tensor_file.cpp
    src/checkpoint/writers.cpp
    src/checkpoint/zip.cpp
    src/digest.cpp
    src/fmt.cpp
    src/io/${NEEDLE_SYSTEM}/reading.cpp
    src/io/${NEEDLE_SYSTEM}/writing.cpp
    src/io/file.cpp
    src/io/mapping.cpp
    src/io/identify.cpp
    src/text/ascii.cpp
    src/text/encodings.cpp
    src/text/json.cpp
    src/text/json_parse.cpp
    src/text/json_stream.cpp
    src/text/line_reader.cpp
    src/text/sentencepiece.cpp
    src/text/unicode.cpp
    src/text/vocabulary.cpp
  PUBLIC_HEADERS
    archive.h
    bytes.h
    cact/trailer.h
    checkpoint/nd_array.h
    checkpoint/tensor_file.h
    digest.h
    directory.h
    error.h
    geometry.h
    io/identify.h
    json.h
    layout.h
    shape.h
    text/vocabulary.h)
if(NOT WIN32)
  target_sources(needle_formats PRIVATE src/io/posix/mapped_pages.cpp)
endif()
target_link_libraries(needle_formats PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
needle_link_packaged(needle_formats utf8proc utf8proc.h)
needle_link_packaged(needle_formats z zlib.h)

# This build takes only fmt's headers, and src/fmt.cpp has the rest. That is an object of its own, so
# a program with another copy of fmt can leave it out. Users of the installed package get fmt
# header-only, as theirs may be another version.
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(needle_formats SYSTEM PUBLIC "$<BUILD_INTERFACE:${fmt_headers}>")
target_link_libraries(needle_formats INTERFACE $<INSTALL_INTERFACE:fmt::fmt-header-only>)
set_source_files_properties(src/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# These two are header-only. RapidJSON is used just for its text encodings.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)
target_include_directories(needle_formats SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR} ${FAST_FLOAT_INCLUDE_DIR})

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(needle_formats SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
