needle_optimise_lightly()
needle_library(
  act
  SOURCES
    src/child.cpp
    src/dispatcher.cpp
    src/http_channel.cpp
    src/loose_json.cpp
    src/mcp_client.cpp
    src/mcp_config.cpp
    src/mcp_messages.cpp
    src/process_group.cpp
    src/program.cpp
    src/rpc_channel.cpp
    src/stdio_channel.cpp)
target_compile_definitions(needle_act PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(needle_act PUBLIC needle::api PRIVATE needle::hub)
target_include_directories(needle_act SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

if(NEEDLE_SANITIZE)
  # RapidJSON 1.1 adds an offset to the null pointer of an empty stack, to see if it must grow.
  set_source_files_properties(src/loose_json.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
