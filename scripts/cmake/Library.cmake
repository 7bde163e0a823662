# needle_library(NAME SOURCES ... [PUBLIC_HEADERS ...]) makes needle::NAME from the current folder.
#
# The targets that link it can include what is under include/needle/NAME, and no others can. So an
# include that points the wrong way does not compile. Only the public headers are installed.
#
# Link a header-only library that just its sources need, such as Eigen, as PRIVATE
# $<BUILD_INTERFACE:...>; any other target must be found in needleConfig.cmake.
function(needle_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC_HEADERS")
  list(TRANSFORM arg_PUBLIC_HEADERS PREPEND include/needle/${name}/)

  add_library(needle_${name} STATIC ${arg_SOURCES})
  add_library(needle::${name} ALIAS needle_${name})
  set_target_properties(needle_${name} PROPERTIES EXPORT_NAME ${name})
  target_sources(needle_${name} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${arg_PUBLIC_HEADERS})
  target_include_directories(needle_${name} PRIVATE src)
  target_compile_features(needle_${name} PUBLIC cxx_std_20)

  target_link_libraries(needle_all INTERFACE needle_${name})
  if(NOT NEEDLE_BUNDLE) # whose users would lack the libraries that these need
    install(TARGETS needle_${name} EXPORT needle FILE_SET HEADERS)
  endif()
endfunction()

# needle_link_packaged(TARGET LIBRARY HEADER) links a C library that has no CMake package. It takes
# the static one where there is one, so that the program and the C libraries stand alone.
function(needle_link_packaged target library header)
  find_path(${library}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${library}_LIBRARY NAMES lib${library}.a ${library} REQUIRED)
  target_include_directories(${target} SYSTEM PRIVATE ${${library}_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${${library}_LIBRARY})
endfunction()

# needle_c_library(NAME HEADER SOURCE...) makes and installs a shared library that exports only what
# the current folder's exports.map lists. The linkers for macOS and Windows read no such file, and
# export whatever the headers mark.
function(needle_c_library name header)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${name} SHARED ${ARGN})
  add_library(needle::${name} ALIAS ${name})
  target_sources(${name} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/needle/${header})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
  if(WIN32)
    set_target_properties(${name} PROPERTIES PREFIX "")
  elseif(APPLE)
    target_link_options(${name} PRIVATE LINKER:-dead_strip)
  else()
    # nodelete: the engine's threads outlive a dlclose.
    target_link_options(${name} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  endif()
  install(TARGETS ${name} EXPORT needle FILE_SET HEADERS)
endfunction()

# needle::needle is all of the libraries, for other projects.
add_library(needle_all INTERFACE)
add_library(needle::needle ALIAS needle_all)
set_target_properties(needle_all PROPERTIES EXPORT_NAME needle)
