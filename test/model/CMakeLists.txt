needle_test(model SOURCES golden_test.cpp LIBRARIES needle_test_support needle::model LABELS threads)
