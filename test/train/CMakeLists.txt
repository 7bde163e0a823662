needle_test(train SOURCES gradient_test.cpp LIBRARIES needle_test_support needle::train LABELS threads)
