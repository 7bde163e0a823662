# needle_library(NAME SOURCES...) makes needle::NAME from the current folder.
#
# Its headers are included as "needle/NAME/x.h", through a link that only the targets which depend
# on it can see. So an include that points the wrong way does not compile.
#
# It is installed with its headers. Link what only its sources need, such as Eigen or an object
# library, as PRIVATE $<BUILD_INTERFACE:...>; anything else must be found in needleConfig.cmake.
function(needle_library name)
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/needle)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/needle/${name} SYMBOLIC)

  add_library(needle_${name} STATIC ${ARGN})
  add_library(needle::${name} ALIAS needle_${name})
  set_target_properties(needle_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(needle_${name} PUBLIC $<BUILD_INTERFACE:${include_root}>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(needle_${name} PUBLIC cxx_std_20)

  target_link_libraries(needle_all INTERFACE needle_${name})
  install(TARGETS needle_${name} EXPORT needle)
  install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/needle/${name} FILES_MATCHING PATTERN "*.h")
endfunction()

# needle::needle is all of the libraries, for other projects.
add_library(needle_all INTERFACE)
add_library(needle::needle ALIAS needle_all)
set_target_properties(needle_all PROPERTIES EXPORT_NAME needle)
install(TARGETS needle_all EXPORT needle)
