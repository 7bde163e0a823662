add_library(needle_session STATIC session.cpp)
target_link_libraries(needle_session PUBLIC needle::chat)

set(include_root ${PROJECT_BINARY_DIR}/include/libneedle)
file(MAKE_DIRECTORY ${include_root}/needle)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/needle.h ${include_root}/needle/needle.h SYMBOLIC)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(generation 2 3)
  set(library needle${generation})
  add_library(${library} SHARED needle.cpp)
  add_library(needle::${library} ALIAS ${library})
  target_compile_definitions(${library} PUBLIC NEEDLE_GENERATION=${generation})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${include_root}>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE needle_session)
  # nodelete: the engine's threads outlive a dlclose.
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${exports})
  install(TARGETS ${library} EXPORT needle)
endforeach()

install(FILES needle.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/needle)
