if(EMSCRIPTEN)
  add_compile_definitions(CATCH_CONFIG_NO_POSIX_SIGNALS)
  add_link_options(-sNODERAWFS -sEXIT_RUNTIME)
elseif(NOT NEEDLE_BUNDLE)
  find_package(Catch2 REQUIRED)
endif()
needle_sanitize_unoptimised()

add_library(needle_test_main STATIC support/main.cpp)
target_include_directories(needle_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(needle_test_main PUBLIC Catch2::Catch2)
# Catch2's runner takes a minute to optimise, and gains nothing by it.
target_compile_options(needle_test_main PRIVATE -O0)

add_library(needle_test_support STATIC support/files.cpp support/${NEEDLE_SYSTEM}/pipe.cpp)
target_link_libraries(needle_test_support PUBLIC needle_test_main needle::formats)
target_compile_definitions(needle_test_support PRIVATE NEEDLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# What runs under the thread sanitizer. Cases tagged [serial] start no thread, and are left out.
add_custom_target(tests_labelled_threads)
if(NEEDLE_SANITIZE STREQUAL thread)
  set(case_filter "~[serial]")
endif()

# Cases tagged [slow] would take minutes under an emulator, and run no code that is for one processor.
if(CMAKE_CROSSCOMPILING)
  set(case_filter "~[slow]")
endif()

# needle_test(NAME SOURCES ... LIBRARIES ... [LABELS ...]) makes the program and the test NAME.
# A program that ends with 77 lacked ../shared, and shows as skipped.
function(needle_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES})
  target_compile_options(test_${name} PRIVATE -O0) # optimising a test takes longer than running it
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  add_test(NAME ${name} COMMAND test_${name} ${case_filter})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}")
  if(threads IN_LIST arg_LABELS)
    add_dependencies(tests_labelled_threads test_${name})
  endif()
endfunction()

add_subdirectory(formats)
add_subdirectory(kernels)
add_subdirectory(model)
if(NOT EMSCRIPTEN) # test/wasm has the rest for that
  add_subdirectory(text)
  add_subdirectory(grammar)
  add_subdirectory(guard)
  add_subdirectory(export)
  add_subdirectory(chat)
  add_subdirectory(libndl)
  add_subdirectory(libneedle)
  add_subdirectory(eval)
  add_subdirectory(train)
endif()
if(TARGET needle::act)
  add_subdirectory(act)
  add_subdirectory(fuzz)
endif()
