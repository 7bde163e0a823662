needle_test(act SOURCES dispatcher_test.cpp LIBRARIES needle_test_support needle::act)
