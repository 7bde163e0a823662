needle_library(
  api
  SOURCES
    src/envelope.cpp
    src/fields.cpp
    src/loose_json.cpp
    src/messages.cpp
    src/openai/chat_response.cpp
    src/openai/item_response.cpp
    src/openai/message.cpp
    src/openai/request.cpp
    src/result.cpp
    src/run.cpp
    src/settings.cpp)
target_link_libraries(needle_api PUBLIC needle::chat)
target_include_directories(needle_api SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

if(NEEDLE_SANITIZE)
  # RapidJSON 1.1 adds an offset to the null pointer of an empty stack, to see if it must grow.
  set_source_files_properties(src/loose_json.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
