target_sources(
  needle
  PRIVATE access.cpp
          backend.cpp
          chat_completions.cpp
          chat_request.cpp
          chat_response.cpp
          complete.cpp
          embeddings.cpp
          http_error.cpp
          load_listener.cpp
          scheduler.cpp
          service.cpp)

# Header-only where it has a CMake package, as from conda-forge; a shared library on Debian.
find_package(httplib QUIET)
if(httplib_FOUND)
  set(httplib httplib::httplib)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  set(httplib PkgConfig::HTTPLIB)
endif()

# The module lies at the same path from the program in the build tree as when it is installed.
file(RELATIVE_PATH module_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/needle)
set_source_files_properties(load_listener.cpp TARGET_DIRECTORY needle
                            PROPERTIES COMPILE_DEFINITIONS NEEDLE_HTTP_MODULE="${module_dir}/needle-http.so")

add_library(needle_http MODULE http/acceptor.cpp http/connection.cpp http/listener.cpp)
set_target_properties(
  needle_http
  PROPERTIES PREFIX ""
             OUTPUT_NAME needle-http
             SUFFIX .so
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${module_dir})
target_compile_definitions(needle_http PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_include_directories(needle_http PRIVATE ..)
target_link_libraries(needle_http PRIVATE ${httplib} Threads::Threads)
add_dependencies(needle needle_http)
install(TARGETS needle_http DESTINATION ${CMAKE_INSTALL_LIBDIR}/needle)
