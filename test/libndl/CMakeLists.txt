needle_test(ndl SOURCES ndl_test.cpp LIBRARIES needle_test_support needle::ndl Threads::Threads LABELS threads)
