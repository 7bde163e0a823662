needle_library(
  model
  SOURCES
    src/attention.cpp
    src/engram.cpp
    src/exact.cpp
    src/forward.cpp
    src/heads.cpp
    src/kv_cache.cpp
    src/lanes.cpp
    src/matrix.cpp
    src/model.cpp
    src/network.cpp
    src/sequence.cpp
    src/tensor_reader.cpp
    src/weights.cpp
  PUBLIC_HEADERS
    model.h
    options.h)
target_link_libraries(needle_model PUBLIC needle::formats needle::kernels PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(needle_model PRIVATE src/exact_avx2.cpp)
  set_source_files_properties(src/exact_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
endif()
