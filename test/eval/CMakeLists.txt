needle_test(eval SOURCES scoring_test.cpp LIBRARIES needle_test_support needle::eval)
