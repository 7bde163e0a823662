# The libraries, for a target that nobody packages them for, or a build that must run on any system.
# Header-only ones come from the host, and the C libraries are compiled from their sources.

# Links to just these headers, since the host's whole include folder has its C library too.
set(headers ${PROJECT_BINARY_DIR}/host_headers)
file(MAKE_DIRECTORY ${headers})
set(names CLI boost curl eigen3/Eigen fast_float fmt histedit.h nlohmann rapidjson spdlog xxhash.h)
if(NEEDLE_BUILD_TESTS)
  list(APPEND names catch2)
endif()
foreach(name IN LISTS names)
  cmake_path(GET name FILENAME link)
  find_file(HOST_${link} ${name} PATHS /usr/include /usr/local/include PATH_SUFFIXES ${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${HOST_${link}} ${headers}/${link} SYMBOLIC)
endforeach()

foreach(target Boost::headers CLI11::CLI11 Catch2::Catch2 Eigen3::Eigen fmt::fmt-header-only nlohmann_json::nlohmann_json
               spdlog::spdlog_header_only)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${headers})
endforeach()
foreach(library CURL FAST_FLOAT LIBEDIT RAPIDJSON XXHASH)
  set(${library}_INCLUDE_DIR ${headers})
endforeach()

set(NEEDLE_SOURCES ${PROJECT_SOURCE_DIR}/build/sources CACHE PATH "Holds a folder for each C library")
foreach(name libcsv libmd pcre2 snowball utf8proc zlib)
  if(NOT EXISTS ${NEEDLE_SOURCES}/${name})
    message(FATAL_ERROR "${NEEDLE_SOURCES} has no ${name}; run scripts/install-dependencies sources")
  endif()
endforeach()

# What is compiled in asks for its notice to go with it. Debian's copyright files have those.
set(NEEDLE_LICENSES ${PROJECT_BINARY_DIR}/licenses)
foreach(name libcsv libmd pcre2 snowball utf8proc zlib)
  configure_file(${NEEDLE_SOURCES}/${name}/debian/copyright ${NEEDLE_LICENSES}/${name} COPYONLY)
endforeach()
configure_file(${NEEDLE_SOURCES}/libcsv/COPYING.LESSER ${NEEDLE_LICENSES}/libcsv-LGPL COPYONLY)
foreach(name libboost libcli11 libeigen3 libfast-float libfmt libspdlog libxxhash nlohmann-json3 rapidjson)
  configure_file(/usr/share/doc/${name}-dev/copyright ${NEEDLE_LICENSES}/${name} COPYONLY)
endforeach()
if(MINGW)
  configure_file(/usr/share/doc/mingw-w64-common/copyright ${NEEDLE_LICENSES}/mingw-w64 COPYONLY)
endif()

# Makes what needle_link_packaged(... NAME ...) then finds.
function(needle_compile_packaged name include_dir)
  add_library(packaged_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(packaged_${name} PRIVATE ${include_dir})
  set_target_properties(packaged_${name} PROPERTIES UNITY_BUILD OFF COMPILE_OPTIONS -w C_VISIBILITY_PRESET hidden)
  set(${name}_INCLUDE_DIR ${include_dir} PARENT_SCOPE)
  set(${name}_LIBRARY packaged_${name} PARENT_SCOPE)
endfunction()

needle_compile_packaged(csv ${NEEDLE_SOURCES}/libcsv ${NEEDLE_SOURCES}/libcsv/libcsv.c)
needle_compile_packaged(z ${NEEDLE_SOURCES}/zlib ${NEEDLE_SOURCES}/zlib/crc32.c)
needle_compile_packaged(utf8proc ${NEEDLE_SOURCES}/utf8proc ${NEEDLE_SOURCES}/utf8proc/utf8proc.c)
target_compile_definitions(packaged_utf8proc PUBLIC UTF8PROC_STATIC)

# Its configuration would only say whether the target is big-endian.
set(from ${NEEDLE_SOURCES}/libmd)
file(CONFIGURE OUTPUT libmd/config.h CONTENT "")
needle_compile_packaged(md ${from}/include ${from}/src/sha1.c ${from}/src/sha2.c)
target_include_directories(packaged_md PRIVATE ${PROJECT_BINARY_DIR}/libmd)
target_compile_definitions(packaged_md PRIVATE SHA256_ONLY)

# As PCRE2's NON-AUTOTOOLS-BUILD says.
set(from ${NEEDLE_SOURCES}/pcre2/src)
set(to ${PROJECT_BINARY_DIR}/pcre2)
configure_file(${from}/config.h.generic ${to}/config.h COPYONLY)
configure_file(${from}/pcre2.h.generic ${to}/pcre2.h COPYONLY)
configure_file(${from}/pcre2_chartables.c.dist ${to}/pcre2_chartables.c COPYONLY)
file(GLOB sources ${from}/pcre2_*.c)
list(FILTER sources EXCLUDE REGEX "_(chartables|convert|dftables|fuzzsupport|jit_.*|printint|serialize|substitute|ucptables)\\.c$")
needle_compile_packaged(pcre2-32 ${to} ${sources} ${to}/pcre2_chartables.c)
target_include_directories(packaged_pcre2-32 PRIVATE ${from})
target_compile_definitions(packaged_pcre2-32 PRIVATE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=32 SUPPORT_PCRE2_32 SUPPORT_UNICODE PUBLIC PCRE2_STATIC)

# Snowball's own compiler, built for the host, writes the English stemmer in C.
set(from ${NEEDLE_SOURCES}/snowball)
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
