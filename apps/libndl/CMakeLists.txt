needle_sanitize_unoptimised()

# The vendor's two libraries and the WebAssembly module link this too.
add_library(needle_ndl STATIC conversation.cpp model.cpp options.cpp run.cpp)
target_include_directories(needle_ndl PUBLIC include)
target_compile_definitions(needle_ndl PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(needle_ndl PUBLIC needle::api)
if(EMSCRIPTEN)
  return()
endif()
if(WIN32)
  target_compile_definitions(needle_ndl PRIVATE "NDL_API=__declspec(dllexport)")
endif()
target_sources(needle_ndl PRIVATE open.cpp)
target_link_libraries(needle_ndl PUBLIC needle::hub PRIVATE needle_demo)

needle_c_library(ndl ndl.h $<TARGET_OBJECTS:needle_ndl>)
target_link_libraries(ndl PRIVATE needle_ndl)
set_target_properties(ndl PROPERTIES SOVERSION 0)

# The paths are relative, so that a tarball works wherever it is unpacked.
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(needle.pc.in needle.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/needle.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
