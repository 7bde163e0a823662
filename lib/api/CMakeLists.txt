needle_library(
  api
  SOURCES
    src/envelope.cpp
    src/fields.cpp
    src/messages.cpp
    src/openai/chat_response.cpp
    src/openai/item_response.cpp
    src/openai/message.cpp
    src/openai/request.cpp
    src/result.cpp
    src/run.cpp
    src/settings.cpp)
target_link_libraries(needle_api PUBLIC needle::chat)
