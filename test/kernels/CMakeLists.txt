needle_test(quantize SOURCES quantize_test.cpp LIBRARIES needle_test_main needle::kernels)
needle_test(
  kernel_sets
  SOURCES float_kernels_test.cpp integer_kernels_test.cpp
  LIBRARIES needle_test_main needle::kernels)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(test_kernel_sets PRIVATE sets/imitated_vnni.cpp)
  target_include_directories(test_kernel_sets PRIVATE ${PROJECT_SOURCE_DIR}/kernels/src)
  set(options -mavx2 -mfma -mf16c)
  if(NEEDLE_SANITIZE)
    list(APPEND options -fno-sanitize=all) # they check the same source in the avx2 set
  endif()
  set_source_files_properties(sets/imitated_vnni.cpp PROPERTIES COMPILE_OPTIONS "${options}")
endif()
if(EMSCRIPTEN)
  return() # it has no threads
endif()
needle_test(thread_team SOURCES thread_team_test.cpp LIBRARIES needle_test_main needle::kernels LABELS threads)
if(UNIX)
  # Not labelled: the thread sanitizer cannot start threads in the child of a threaded process.
  needle_test(thread_limits SOURCES thread_limits_test.cpp LIBRARIES needle_test_main needle::kernels)
endif()
if(LINUX)
  needle_test(processor_limits SOURCES processor_limits_test.cpp LIBRARIES needle_test_support needle::kernels)
  target_include_directories(test_processor_limits PRIVATE ${PROJECT_SOURCE_DIR}/kernels/src)
endif()
