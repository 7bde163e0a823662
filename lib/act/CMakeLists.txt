needle_optimise_lightly()
needle_library(
  act
  SOURCES
    src/child.cpp
    src/dispatcher.cpp
    src/http_channel.cpp
    src/mcp_client.cpp
    src/mcp_config.cpp
    src/mcp_messages.cpp
    src/process_group.cpp
    src/program.cpp
    src/rpc_channel.cpp
    src/stdio_channel.cpp)
target_compile_definitions(needle_act PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(needle_act PUBLIC needle::api PRIVATE needle::hub)
