add_library(needle_test_grammar STATIC support.cpp)
target_link_libraries(needle_test_grammar PUBLIC needle_test_support needle::grammar needle::text)
target_compile_options(needle_test_grammar PRIVATE -O0)

needle_test(
  grammar
  SOURCES grammar_test.cpp limits_test.cpp matcher_test.cpp memory_test.cpp reports_test.cpp tool_list_test.cpp validator_test.cpp
  LIBRARIES needle_test_grammar)
needle_test(grammar_corpora SOURCES corpora_test.cpp LIBRARIES needle_test_grammar)
