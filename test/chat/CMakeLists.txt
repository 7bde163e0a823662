needle_test(
  chat
  SOURCES conversation_test.cpp decoder_test.cpp parts_test.cpp scheduling_test.cpp
  LIBRARIES needle_test_support needle::chat)

# It replaces operator new, so it has a program of its own.
needle_test(allocation SOURCES allocation_test.cpp LIBRARIES needle_test_support needle::model)
target_include_directories(test_chat PRIVATE ${PROJECT_SOURCE_DIR}/lib/chat/src)
