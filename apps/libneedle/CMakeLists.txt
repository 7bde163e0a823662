needle_sanitize_unoptimised()
add_library(needle_session STATIC session.cpp)
target_link_libraries(needle_session PUBLIC needle_ndl)

foreach(generation 2 3)
  needle_c_library(needle${generation} needle.h needle.cpp)
  target_compile_definitions(needle${generation} PUBLIC NEEDLE_GENERATION=${generation})
  target_link_libraries(needle${generation} PRIVATE needle_session)
endforeach()
