needle_test(guard SOURCES guard_test.cpp LIBRARIES needle_test_support needle::guard)
