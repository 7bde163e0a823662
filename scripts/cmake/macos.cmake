# Cross-compiles for Apple silicon with zig, which `scripts/install-dependencies macos` installs.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
find_program(NEEDLE_ZIG zig HINTS ${CMAKE_CURRENT_LIST_DIR}/../../build/zig/ziglang)
if(NOT NEEDLE_ZIG)
  message(FATAL_ERROR "there is no zig; run scripts/install-dependencies macos")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES NEEDLE_ZIG)

# Unasked, zig adds debugging information, and without optimisation a sanitizer.
set(target -target aarch64-macos.13.0 -g0 -fno-sanitize=undefined)
set(CMAKE_C_COMPILER ${NEEDLE_ZIG} cc ${target})
set(CMAKE_CXX_COMPILER ${NEEDLE_ZIG} c++ ${target})
foreach(language C CXX)
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "\"${NEEDLE_ZIG}\" ar rcs <TARGET> <OBJECTS>")
endforeach()

# Nothing is edited or stripped after linking, which would spoil its signature.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")
set(CMAKE_STRIP true CACHE FILEPATH "")
