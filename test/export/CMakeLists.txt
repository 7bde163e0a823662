needle_test(export SOURCES build_test.cpp LIBRARIES needle_test_support needle::export LABELS threads)
target_include_directories(test_export PRIVATE ${PROJECT_SOURCE_DIR}/lib/export/src)
