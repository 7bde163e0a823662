needle_test(
  libneedle
  SOURCES from_c.c libneedle_test.cpp
  LIBRARIES needle_test_support needle::needle3 Threads::Threads
  LABELS threads)
