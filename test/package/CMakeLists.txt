# Another project's view of the installed package. scripts/test-package builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(needle_user LANGUAGES C CXX)

find_package(needle REQUIRED)

# Every object of every library is linked, so a dependency that the package fails to name shows.
get_target_property(libraries needle::needle INTERFACE_LINK_LIBRARIES)
add_executable(read_archive read_archive.cpp)
target_link_libraries(read_archive PRIVATE needle::needle)
foreach(library IN LISTS libraries)
  set_property(TARGET read_archive PROPERTY LINK_LIBRARY_OVERRIDE_${library} WHOLE_ARCHIVE)
endforeach()

add_executable(complete complete.c)
target_link_libraries(complete PRIVATE needle::needle3)
