# needle_library(NAME SOURCES...) makes needle::NAME from the current folder.
#
# Its headers are included as "needle/NAME/x.h", through a link that only the targets which depend
# on it can see. So an include that points the wrong way does not compile.
function(needle_library name)
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/needle)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/needle/${name} SYMBOLIC)

  add_library(needle_${name} STATIC ${ARGN})
  add_library(needle::${name} ALIAS needle_${name})
  set_target_properties(needle_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(needle_${name} PUBLIC $<BUILD_INTERFACE:${include_root}>)
  target_compile_features(needle_${name} PUBLIC cxx_std_20)
endfunction()
