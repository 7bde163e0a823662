needle_test(formats SOURCES archive_test.cpp limits_test.cpp tensor_file_test.cpp text_test.cpp LIBRARIES needle_test_support)
target_include_directories(test_formats PRIVATE ${PROJECT_SOURCE_DIR}/formats/src)
if(NOT EMSCRIPTEN) # which has no pipes, and copies a file that it maps
  needle_test(line_reader SOURCES json_stream_test.cpp line_reader_test.cpp LIBRARIES needle_test_support)
  needle_test(changed_file SOURCES changed_file_test.cpp LIBRARIES needle_test_support)
endif()
