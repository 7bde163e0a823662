needle_test(quantize SOURCES quantize_test.cpp LIBRARIES needle_test_main needle::kernels)
needle_test(
  kernel_sets
  SOURCES float_kernels_test.cpp integer_kernels_test.cpp
  LIBRARIES needle_test_main needle::kernels)
needle_test(thread_team SOURCES thread_team_test.cpp LIBRARIES needle_test_main needle::kernels LABELS threads)
# Not labelled: the thread sanitizer cannot start threads in the child of a threaded process.
needle_test(thread_limits SOURCES thread_limits_test.cpp LIBRARIES needle_test_main needle::kernels)
