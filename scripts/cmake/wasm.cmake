# Emscripten: the one that `scripts/install-dependencies wasm` installs, or else the one in PATH.
find_program(NEEDLE_EMCC emcc HINTS ${CMAKE_CURRENT_LIST_DIR}/../../build/emscripten/bin)
if(NOT NEEDLE_EMCC)
  message(FATAL_ERROR "there is no emcc; run scripts/install-dependencies wasm")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES NEEDLE_EMCC)
file(REAL_PATH ${NEEDLE_EMCC} emcc)
cmake_path(GET emcc PARENT_PATH emscripten)

set(EMSCRIPTEN_SYSTEM_PROCESSOR wasm32)
include(${emscripten}/cmake/Modules/Platform/Emscripten.cmake)
set(CMAKE_C_FLAGS_INIT -msimd128)
set(CMAKE_CXX_FLAGS_INIT "-msimd128 -fwasm-exceptions")
