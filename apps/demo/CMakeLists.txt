# The generation 3 demo and its tools, as arrays in a generated source file.
set(definitions "")
set(names kArchive kTools)
set(files gen3/demo.cact tools.json)
foreach(name file IN ZIP_LISTS names files)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${hex}")
  string(APPEND definitions "static const std::uint8_t ${name}Bytes[] = {${bytes}};\n"
         "const ByteSpan ${name} = ${name}Bytes;\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
file(CONFIGURE OUTPUT demo.cpp
     CONTENT "#include \"demo.h\"\nnamespace needle::demo {\n@definitions@}\n" @ONLY)

add_library(needle_demo STATIC ${CMAKE_CURRENT_BINARY_DIR}/demo.cpp)
target_include_directories(needle_demo PUBLIC .)
target_link_libraries(needle_demo PUBLIC needle::formats)
