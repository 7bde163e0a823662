needle_optimise_lightly()
needle_sanitize_unoptimised()
add_executable(needle)

# In a unity build each group is one unit, so an edit compiles only its own again.
function(needle_program_group name)
  target_sources(needle PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${name})
endfunction()
set_target_properties(needle PROPERTIES UNITY_BUILD_MODE GROUP)

needle_program_group(
  parsing
  command.cpp
  completion/completion.cpp
  main.cpp)
needle_program_group(
  shared
  options/build_options.cpp
  options/checkpoint_options.cpp
  options/engine_options.cpp
  options/model_options.cpp
  options/request_options.cpp
  options/text_arguments.cpp
  output/console.cpp
  output/guard_report.cpp
  output/plot.cpp
  output/tables.cpp
  system/${NEEDLE_SYSTEM}/line_editor.cpp
  system/${NEEDLE_SYSTEM}/process.cpp)
needle_program_group(
  building
  commands/build.cpp
  commands/inspect.cpp
  commands/pull.cpp
  output/build_report.cpp
  output/compare_archives.cpp
  output/inspect_archive.cpp
  output/inspect_checkpoint.cpp)
needle_program_group(
  tuning
  commands/data.cpp
  commands/eval.cpp
  commands/finetune.cpp
  commands/finetune_run.cpp
  output/eval_report.cpp
  output/training_report.cpp)
needle_program_group(
  answering
  commands/bench.cpp
  commands/check.cpp
  commands/embed.cpp
  commands/generate.cpp
  commands/generate_batch.cpp
  commands/score.cpp
  commands/tokenize.cpp
  input/requests.cpp
  input/terminal.cpp)
needle_program_group(
  serving
  commands/serve.cpp
  serve/access.cpp
  serve/backend.cpp
  serve/openai_routes.cpp
  serve/responder.cpp
  serve/service.cpp
  serve/vendor_routes.cpp)
needle_program_group(
  http
  serve/http/connection.cpp
  serve/http/server.cpp)

target_include_directories(needle PRIVATE .)
target_compile_definitions(needle PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
# Boost 1.74 would otherwise use std::result_of, which libc++ has dropped.
target_compile_definitions(needle PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT)
target_link_libraries(
  needle
  PRIVATE Boost::headers
          CLI11::CLI11
          needle::needle
          needle_demo)

# spdlog's target is not linked, because a distribution's brings the shared fmt with it.
target_include_directories(needle SYSTEM PRIVATE $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(needle PRIVATE SPDLOG_FMT_EXTERNAL SPDLOG_COMPILED_LIB)
target_sources(needle PRIVATE output/spdlog.cpp)

if(WIN32)
  target_link_libraries(needle PRIVATE mswsock ws2_32)
else()
  needle_program_group(answering commands/run.cpp input/confirmer.cpp)
  # Only libedit's header is needed here. The library is loaded when a conversation starts.
  find_path(LIBEDIT_INCLUDE_DIR histedit.h REQUIRED)
  target_include_directories(needle SYSTEM PRIVATE ${LIBEDIT_INCLUDE_DIR})
  target_link_libraries(needle PRIVATE ${CMAKE_DL_LIBS})
endif()

# The shared C++ library would add over 1 MiB of resident memory, and a millisecond to each start.
include(CheckLinkerFlag)
set(static_runtime -static-libstdc++ -static-libgcc LINKER:--gc-sections)
check_linker_flag(CXX "${static_runtime}" NEEDLE_HAS_STATIC_RUNTIME)
if(NEEDLE_HAS_STATIC_RUNTIME AND LINUX AND NOT NEEDLE_SANITIZE)
  target_link_options(needle PRIVATE ${static_runtime})
endif()

install(TARGETS needle)
if(UNIX)
  add_subdirectory(completion)
  install(FILES needle.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(LINUX)
  install(FILES needle.service DESTINATION lib/systemd/system)
endif()
