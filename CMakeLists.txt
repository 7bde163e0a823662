cmake_minimum_required(VERSION 3.25)
project(
  needle
  VERSION 0.2.0
  DESCRIPTION "Native toolchain for the Needle tool-calling models"
  LANGUAGES C CXX)

option(NEEDLE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(NEEDLE_WERROR "Treat compiler warnings as errors" OFF)
option(NEEDLE_BUNDLE "Compile the C libraries from their sources, and link no others" OFF)
set(NEEDLE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(scripts/cmake/Compiler.cmake)
include(scripts/cmake/Library.cmake)

find_package(Threads REQUIRED)
if(NEEDLE_BUNDLE)
  include(scripts/cmake/Bundled.cmake)
else()
  find_package(Boost 1.74 REQUIRED CONFIG) # only its headers
  find_package(fmt REQUIRED)
  find_package(spdlog REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(Eigen3 REQUIRED NO_MODULE)
endif()

add_subdirectory(formats)
add_subdirectory(kernels)
add_subdirectory(lib)
add_subdirectory(apps)

if(NOT EMSCRIPTEN)
  include(scripts/cmake/Package.cmake)
endif()

if(NEEDLE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
