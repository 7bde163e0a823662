needle_test(eval SOURCES scoring_test.cpp LIBRARIES needle_test_support needle::eval)
target_include_directories(test_eval PRIVATE ${PROJECT_SOURCE_DIR}/lib/eval/src)
