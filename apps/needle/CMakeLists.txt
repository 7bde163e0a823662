add_executable(
  needle
  command.cpp
  console.cpp
  main.cpp
  tool_options.cpp)
target_compile_definitions(needle PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  needle
  PRIVATE CLI11::CLI11
          needle::formats
          needle::grammar
          needle::kernels
          spdlog::spdlog)
