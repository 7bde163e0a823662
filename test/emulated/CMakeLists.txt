# The kernels and the forward pass with their tests, for a cross compiler. They link the AArch64
# packages of utf8proc and zlib, and take all headers from the host's. See scripts/test-emulated.
cmake_minimum_required(VERSION 3.25)
project(needle_emulated CXX)

cmake_path(SET top NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(NEEDLE_WERROR ON)
include(GNUInstallDirs)
include(${top}/scripts/cmake/Compiler.cmake)
include(${top}/scripts/cmake/Library.cmake)
add_compile_options(-Wno-psabi)

find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
add_library(fmt::fmt-header-only INTERFACE IMPORTED)
target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY)

add_subdirectory(${top}/formats formats)
add_subdirectory(${top}/kernels kernels)
add_subdirectory(${top}/lib/model model)

add_executable(
  test_emulated
  ../kernels/float_kernels_test.cpp
  ../kernels/integer_kernels_test.cpp
  ../kernels/quantize_test.cpp
  ../model/golden_test.cpp
  ../support/files.cpp
  ../support/main.cpp)
set_source_files_properties(../support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(test_emulated PRIVATE ..)
target_compile_definitions(test_emulated PRIVATE NEEDLE_SOURCE_DIR="${top}")
target_link_libraries(test_emulated PRIVATE needle::model)
target_link_options(test_emulated PRIVATE -static)
