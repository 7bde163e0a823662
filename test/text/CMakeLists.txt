needle_test(tokenizer SOURCES tokenizer_test.cpp LIBRARIES needle_test_main needle::text)

add_executable(encode_texts encode_texts.cpp)
target_link_libraries(encode_texts PRIVATE needle::text)
set_target_properties(encode_texts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
