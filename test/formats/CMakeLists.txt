needle_test(formats SOURCES archive_test.cpp limits_test.cpp tensor_file_test.cpp text_test.cpp LIBRARIES needle_test_support)
target_include_directories(test_formats PRIVATE ${PROJECT_SOURCE_DIR}/formats/src)
if(NOT EMSCRIPTEN) # which has no pipes, and copies a file that it maps
  target_sources(test_formats PRIVATE file_test.cpp json_stream_test.cpp line_reader_test.cpp)
endif()
if(UNIX AND NOT EMSCRIPTEN)
  needle_test(posix_file SOURCES posix_file_test.cpp LIBRARIES needle_test_support)
endif()
