needle_library(
  train
  SOURCES
    src/calibrate/builds.cpp
    src/calibrate/calibrate.cpp
    src/calibrate/gptq.cpp
    src/dense/workers.cpp
    src/examples.cpp
    src/lora.cpp
    src/network/attention.cpp
    src/network/ends.cpp
    src/network/engram.cpp
    src/network/lane_mixer.cpp
    src/network/layer.cpp
    src/network/mlp.cpp
    src/network/pack.cpp
    src/network/weights.cpp
    src/objective.cpp
    src/state.cpp
    src/trainer.cpp
    src/verdict.cpp)
target_link_libraries(needle_train PUBLIC needle::eval needle::export PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

# Eigen rounds differently before the first aligned address, so every matrix must be aligned alike.
# That makes this a copy of Eigen that the other libraries' must not be linked with: hence the name.
target_compile_definitions(needle_train PRIVATE EIGEN_MAX_ALIGN_BYTES=64 Eigen=EigenTrain)

if(NEEDLE_SANITIZE)
  # Nothing here is fuzzed. Eigen's pointers are checked by the address sanitizer alone, for speed.
  target_compile_options(needle_train PRIVATE -fno-sanitize=pointer-overflow,alignment,null,object-size,vptr
                         $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)
endif()

function(needle_train_routines name)
  target_sources(needle_train PRIVATE src/dense/sets/${name}.cpp)
  set_source_files_properties(src/dense/sets/${name}.cpp PROPERTIES COMPILE_OPTIONS
                              "-fno-trapping-math;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>;${ARGN}")
endfunction()

needle_train_routines(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  needle_train_routines(avx2 -mavx2 -mfma)
  # GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for a mistake (bug 105593).
  needle_train_routines(avx512 -mavx512f -mavx512dq -mfma
                        "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized$<SEMICOLON>-Wno-maybe-uninitialized>")
endif()
