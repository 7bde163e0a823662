# scripts/fuzz runs this. It links only in the asan and fuzz presets; others list it for clang-tidy.
add_executable(needle_fuzz main.cpp actions.cpp checkpoints.cpp guard.cpp histories.cpp models.cpp options.cpp schemas.cpp training.cpp)
target_link_libraries(needle_fuzz PRIVATE needle::act needle::api needle::data needle::eval needle::export needle::train needle_ndl needle_test_grammar)
target_link_options(needle_fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(needle_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
if(NOT NEEDLE_SANITIZE MATCHES fuzzer)
  set_target_properties(needle_fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_include_directories(needle_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/lib/chat/src)
