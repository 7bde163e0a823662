needle_test(
  chat
  SOURCES answer_test.cpp conversation_test.cpp parts_test.cpp
  LIBRARIES needle_test_support needle::chat)

# It replaces operator new, so it has a program of its own.
needle_test(allocation SOURCES allocation_test.cpp LIBRARIES needle_test_support needle::model)
