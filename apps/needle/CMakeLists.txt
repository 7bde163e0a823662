needle_sanitize_unoptimised()
add_executable(
  needle
  command.cpp
  commands/bench.cpp
  commands/build.cpp
  commands/build_calibrate.cpp
  commands/build_fit.cpp
  commands/check.cpp
  commands/check_replay.cpp
  commands/embed.cpp
  commands/eval.cpp
  commands/finetune.cpp
  commands/finetune_run.cpp
  commands/generate.cpp
  commands/generate_batch.cpp
  commands/inspect.cpp
  commands/pull.cpp
  commands/run.cpp
  commands/score.cpp
  commands/serve.cpp
  commands/tokenize.cpp
  input/cases.cpp
  input/line_editor.cpp
  input/requests.cpp
  input/terminal.cpp
  main.cpp
  options/build_options.cpp
  options/checkpoint_options.cpp
  options/engine_options.cpp
  options/model_options.cpp
  options/request_options.cpp
  options/text_arguments.cpp
  options/tool_options.cpp
  output/build_report.cpp
  output/console.cpp
  output/eval_report.cpp
  output/guard_report.cpp
  output/inspect_archive.cpp
  output/inspect_checkpoint.cpp
  output/tables.cpp
  run/confirmer.cpp
  run/dispatcher.cpp
  run/runner.cpp
  run/transcript.cpp)
target_include_directories(needle PRIVATE .)
target_compile_definitions(needle PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  needle
  PRIVATE CLI11::CLI11
          needle::needle
          needle_demo
          spdlog::spdlog_header_only)
# A distribution's spdlog names the shared fmt, of which nothing is used.
target_link_options(needle PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)

# Only libedit's header is needed here. The library is loaded when a conversation starts.
find_path(LIBEDIT_INCLUDE_DIR histedit.h REQUIRED)
target_include_directories(needle SYSTEM PRIVATE ${LIBEDIT_INCLUDE_DIR})
target_link_libraries(needle PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(completion)
add_subdirectory(serve)
install(TARGETS needle)
install(FILES needle.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES needle.service DESTINATION lib/systemd/system)
