needle_optimise_lightly()
needle_library(
  hub
  SOURCES
    src/checksum.cpp
    src/client.cpp
    src/download.cpp
    src/http.cpp
    src/model_store.cpp)
target_compile_definitions(needle_hub PRIVATE NEEDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(needle_hub PUBLIC needle::formats)
needle_link_packaged(needle_hub md sha2.h)

if(WIN32)
  target_sources(needle_hub PRIVATE src/winhttp.cpp)
  target_link_libraries(needle_hub PRIVATE shlwapi winhttp)
else()
  # Only libcurl's header is needed here. The library is loaded when a download starts.
  find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
  target_sources(needle_hub PRIVATE src/curl.cpp)
  target_include_directories(needle_hub SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
  target_link_libraries(needle_hub PRIVATE ${CMAKE_DL_LIBS})
endif()
