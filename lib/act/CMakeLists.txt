needle_library(
  act
  SOURCES
    src/child.cpp
    src/loop.cpp
    src/mcp_client.cpp
    src/mcp_config.cpp
    src/mcp_messages.cpp
    src/process_group.cpp
    src/program.cpp
    src/rpc_channel.cpp)
target_compile_definitions(needle_act PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(needle_act PUBLIC needle::api)
