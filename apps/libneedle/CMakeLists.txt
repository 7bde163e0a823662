needle_sanitize_unoptimised()
add_library(needle_session STATIC session.cpp)
target_link_libraries(needle_session PUBLIC needle::chat needle::hub)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(generation 2 3)
  set(library needle${generation})
  add_library(${library} SHARED needle.cpp)
  add_library(needle::${library} ALIAS ${library})
  target_compile_definitions(${library} PUBLIC NEEDLE_GENERATION=${generation})
  target_sources(${library} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/needle/needle.h)
  target_link_libraries(${library} PRIVATE needle_session)
  # nodelete: the engine's threads outlive a dlclose.
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${exports})
  install(TARGETS ${library} EXPORT needle FILE_SET HEADERS)
endforeach()
