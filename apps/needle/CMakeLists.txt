add_executable(
  needle
  check.cpp
  check_replay.cpp
  command.cpp
  guard_report.cpp
  console.cpp
  main.cpp
  tool_options.cpp)
target_compile_definitions(needle PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  needle
  PRIVATE CLI11::CLI11
          needle::chat
          needle::formats
          needle::grammar
          needle::kernels
          spdlog::spdlog)

target_sources(
  needle
  PRIVATE build.cpp
          checkpoint_options.cpp
          inspect.cpp
          inspect_archive.cpp
          inspect_checkpoint.cpp
          tables.cpp)
target_link_libraries(needle PRIVATE needle::export)

target_sources(
  needle
  PRIVATE bench.cpp
          embed.cpp
          engine_options.cpp
          eval.cpp
          eval_report.cpp
          generate.cpp
          generate_batch.cpp
          model_options.cpp
          request_options.cpp
          score.cpp
          text_arguments.cpp
          tokenize.cpp)
target_link_libraries(needle PRIVATE needle::eval needle_demo)

# `needle pull` takes only the header from libcurl, and loads the library when it runs.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
target_sources(
  needle
  PRIVATE hub/checksum.cpp
          hub/client.cpp
          hub/download.cpp
          hub/http.cpp
          hub/partial_file.cpp
          pull.cpp)
target_include_directories(needle SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
target_link_libraries(needle PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(completion)
add_subdirectory(serve)
add_subdirectory(static_runtime)
install(TARGETS needle)
