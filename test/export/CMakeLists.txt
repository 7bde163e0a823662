needle_test(export SOURCES build_test.cpp LIBRARIES needle_test_support needle::export LABELS threads)
