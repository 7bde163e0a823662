string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
needle_library(
  kernels
  SOURCES
    src/cq.cpp
    src/dispatch.cpp
    src/lloyd_max.cpp
    src/numpy_random.cpp
    src/packed.cpp
    src/precision.cpp
    src/quantize.cpp
    src/repack.cpp
    src/system/${system}.cpp
    src/thread_team.cpp
  PUBLIC_HEADERS
    distortion.h)
target_link_libraries(needle_kernels PUBLIC Threads::Threads)
if(NEEDLE_SANITIZE MATCHES fuzzer)
  # Tracing each comparison in these loops would slow a fuzzer tenfold, and teach it nothing.
  target_compile_options(needle_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
endif()

# These are plain loops, written for the compiler to unroll and vectorise.
set_source_files_properties(src/precision.cpp src/quantize.cpp src/repack.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

# Only these files get extra instruction flags. Their loops count on -O3 to unroll into registers.
function(needle_kernel_set name)
  target_sources(needle_kernels PRIVATE src/sets/${name}.cpp)
  set(options "$<$<NOT:$<CONFIG:Debug>>:-O3>" ${NEEDLE_KERNEL_SET_OPTIONS} ${ARGN})
  set_source_files_properties(src/sets/${name}.cpp PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

needle_kernel_set(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would gather products before adding any of them up, and run out of the 16 registers.
  set(in_order "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc$<SEMICOLON>-fno-tree-ter>")
  needle_kernel_set(ssse3 ${in_order} -mssse3)
  set(avx2 ${in_order} -mavx2 -mfma -mf16c)
  needle_kernel_set(avx2 ${avx2})
  needle_kernel_set(avx_vnni ${avx2} -mavxvnni)
  needle_kernel_set(avx_vnni_evex ${avx2} -mavx512vl -mavx512vnni)
  # GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for a mistake (bug 105593).
  set(avx512 -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
             "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized$<SEMICOLON>-Wno-maybe-uninitialized>")
  needle_kernel_set(avx512 ${avx512})
  needle_kernel_set(avx512_vbmi ${avx512} -mavx512vbmi)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC would move loads and products far from their uses, and run out of registers.
  set(neon "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns$<SEMICOLON>-fno-tree-ter>")
  needle_kernel_set(neon ${neon})
  # All Apple silicon has the dot product.
  needle_kernel_set(neon_dot ${neon} "$<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+dotprod>")
elseif(EMSCRIPTEN)
  # Strength reduction would turn the constant offsets of loads into additions.
  needle_kernel_set(simd128 -mllvm -disable-lsr)
endif()
