# The packaged libraries, for WebAssembly. Header-only ones come from the host, and the four C
# libraries are compiled from their sources.

set(CMAKE_POSITION_INDEPENDENT_CODE OFF) # there are no shared libraries

# Links to just these headers, since the host's whole include folder has its C library too.
set(headers ${PROJECT_BINARY_DIR}/host_headers)
file(MAKE_DIRECTORY ${headers})
set(names eigen3/Eigen fast_float fmt nlohmann rapidjson xxhash.h)
if(NEEDLE_BUILD_TESTS)
  list(APPEND names catch2)
endif()
foreach(name IN LISTS names)
  cmake_path(GET name FILENAME link)
  find_file(HOST_${link} ${name} PATHS /usr/include /usr/local/include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${HOST_${link}} ${headers}/${link} SYMBOLIC)
endforeach()

foreach(target Catch2::Catch2 Eigen3::Eigen fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${headers})
endforeach()
foreach(library FAST_FLOAT RAPIDJSON XXHASH)
  set(${library}_INCLUDE_DIR ${headers})
endforeach()

set(NEEDLE_WASM_SOURCES ${PROJECT_SOURCE_DIR}/build/sources CACHE PATH "Holds the folders pcre2, snowball, utf8proc and zlib")
foreach(name pcre2 snowball utf8proc zlib)
  if(NOT EXISTS ${NEEDLE_WASM_SOURCES}/${name})
    message(FATAL_ERROR "${NEEDLE_WASM_SOURCES} has no ${name}; run scripts/install-dependencies wasm")
  endif()
endforeach()

# Makes what needle_link_packaged(... NAME ...) then finds.
function(needle_compile_packaged name include_dir)
  add_library(packaged_${name} STATIC ${ARGN})
  target_include_directories(packaged_${name} PRIVATE ${include_dir})
  set_target_properties(packaged_${name} PROPERTIES UNITY_BUILD OFF COMPILE_OPTIONS -w)
  set(${name}_INCLUDE_DIR ${include_dir} PARENT_SCOPE)
  set(${name}_LIBRARY packaged_${name} PARENT_SCOPE)
endfunction()

needle_compile_packaged(utf8proc ${NEEDLE_WASM_SOURCES}/utf8proc ${NEEDLE_WASM_SOURCES}/utf8proc/utf8proc.c)
needle_compile_packaged(z ${NEEDLE_WASM_SOURCES}/zlib ${NEEDLE_WASM_SOURCES}/zlib/crc32.c)

# As PCRE2's NON-AUTOTOOLS-BUILD says.
set(from ${NEEDLE_WASM_SOURCES}/pcre2/src)
set(to ${PROJECT_BINARY_DIR}/pcre2)
configure_file(${from}/config.h.generic ${to}/config.h COPYONLY)
configure_file(${from}/pcre2.h.generic ${to}/pcre2.h COPYONLY)
configure_file(${from}/pcre2_chartables.c.dist ${to}/pcre2_chartables.c COPYONLY)
file(GLOB sources ${from}/pcre2_*.c)
list(FILTER sources EXCLUDE REGEX "_(chartables|convert|dftables|fuzzsupport|jit_.*|printint|serialize|substitute|ucptables)\\.c$")
needle_compile_packaged(pcre2-32 ${to} ${sources} ${to}/pcre2_chartables.c)
target_include_directories(packaged_pcre2-32 PRIVATE ${from})
target_compile_definitions(packaged_pcre2-32 PRIVATE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=32 SUPPORT_PCRE2_32 SUPPORT_UNICODE)

# Snowball's own compiler, built for the host, writes the English stemmer in C.
set(from ${NEEDLE_WASM_SOURCES}/snowball)
set(to ${PROJECT_BINARY_DIR}/snowball)
find_program(HOST_CC NAMES cc gcc clang NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(GLOB sources ${from}/compiler/*.c)
file(MAKE_DIRECTORY ${to})
add_custom_command(
  OUTPUT ${to}/english.c
  COMMAND ${HOST_CC} -w ${sources} -o ${to}/snowball
  COMMAND ${to}/snowball ${from}/algorithms/english.sbl -o english -eprefix english_UTF_8_ -r ${from}/runtime -u
  WORKING_DIRECTORY ${to}
  DEPENDS ${sources} ${from}/algorithms/english.sbl
  VERBATIM)
needle_compile_packaged(stemmer ${from}/include ${to}/english.c ${from}/runtime/api.c ${from}/runtime/utilities.c)

# Above -O1, the link runs binaryen, and conda-forge's is too old for this Emscripten. The compiler
# has done the optimising. Deep schemas recurse, and the default stack is 64 KiB.
add_link_options(-O1 -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB)
