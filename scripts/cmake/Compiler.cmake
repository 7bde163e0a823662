# Language level, warnings, sanitizers and output folders, for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The static libraries also go into libneedle2 and libneedle3, which export the C interface alone.
if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
# A compiler that fuses a * b + c where it likes rounds one token differently in a block and alone.
add_compile_options(-ffp-contract=off -fno-math-errno)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC bug 105329: false alarms in std::string
endif()

# What differs between systems is in folders of this name.
if(WIN32)
  set(NEEDLE_SYSTEM windows)
  # Windows 10; none of its header's macros for min and max; and localtime_r.
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX=1 NOGDI _POSIX_THREAD_SAFE_FUNCTIONS=200112L)
else()
  set(NEEDLE_SYSTEM posix)
endif()

if(EMSCRIPTEN)
  # Above -O1, the link runs binaryen, and conda-forge's is too old for this Emscripten. The compiler
  # has done the optimising. Deep schemas recurse, and the default stack is 64 KiB.
  add_link_options(-O1 -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB)
elseif(NEEDLE_BUNDLE)
  add_link_options(-s)
endif()

if(NEEDLE_WERROR)
  add_compile_options(-Werror)
endif()

if(NEEDLE_SANITIZE)
  add_compile_options(-fsanitize=${NEEDLE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NEEDLE_SANITIZE})
endif()

# Unrolled and with every pointer checked twice over, a kernel set takes minutes to compile. The
# address sanitizer still checks each access.
if(NEEDLE_SANITIZE)
  set(NEEDLE_KERNEL_SET_OPTIONS -O1 -fno-sanitize=pointer-overflow,alignment,null,object-size)
endif()
if(NEEDLE_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  list(APPEND NEEDLE_KERNEL_SET_OPTIONS -fno-sanitize-address-use-after-scope)
endif()

# For the current folder, whose code mostly waits for files, programs and sockets.
macro(needle_optimise_lightly)
  if(NOT NEEDLE_SANITIZE)
    add_compile_options($<$<CONFIG:Release>:-O1>)
  endif()
endmacro()

# For the current folder, whose code is neither fuzzed nor run much. Under sanitizers, optimising it
# would take far longer than it saves.
macro(needle_sanitize_unoptimised)
  if(NEEDLE_SANITIZE)
    add_compile_options(-O0 $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)
  endif()
endmacro()

if(NEEDLE_SANITIZE MATCHES fuzzer AND NOT NEEDLE_TRACE_COMPARISONS)
  add_compile_options(-fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth)
endif()
