needle_test(
  chat
  SOURCES conversation_test.cpp decoder_test.cpp parts_test.cpp scheduling_test.cpp
  LIBRARIES needle_test_support needle::chat)
target_include_directories(test_chat PRIVATE ${PROJECT_SOURCE_DIR}/lib/chat/src)

# It replaces operator new, by posix_memalign, so it has a program of its own.
if(UNIX)
  needle_test(allocation SOURCES allocation_test.cpp LIBRARIES needle_test_support needle::model)
endif()
