needle_test(tokenizer SOURCES tokenizer_test.cpp LIBRARIES needle_test_main needle::text)
