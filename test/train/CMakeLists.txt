needle_test(train SOURCES gradient_test.cpp routines_test.cpp verdict_test.cpp LIBRARIES needle_test_support needle::train LABELS threads)
target_include_directories(test_train PRIVATE ${PROJECT_SOURCE_DIR}/lib/train/src)
