needle_test(quantize SOURCES quantize_test.cpp LIBRARIES needle_test_main needle::kernels)
