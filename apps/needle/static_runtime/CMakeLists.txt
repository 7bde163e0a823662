# Loading shared libraries is half of what a short command costs, so the program carries its own
# copies. The shared ones stay on the link line, where nothing needs them any more.
option(NEEDLE_STATIC_RUNTIME "Link libstdc++, spdlog, fmt, PCRE2 and utf8proc into the program where possible" ON)

# The instantiations in fmt.cpp are those of version 9.
if(NOT NEEDLE_STATIC_RUNTIME OR NEEDLE_SANITIZE OR NOT LINUX OR NOT fmt_VERSION MATCHES "^9\\.")
  return()
endif()

set(flags -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
include(CheckLinkerFlag)
check_linker_flag(CXX "${flags}" NEEDLE_HAS_STATIC_LIBSTDCXX)
if(NEEDLE_HAS_STATIC_LIBSTDCXX)
  target_sources(needle PRIVATE fmt.cpp spdlog.cpp)
  target_link_options(needle PRIVATE ${flags})
  # Whole, because they come before the code that calls them.
  find_library(NEEDLE_STATIC_PCRE2 libpcre2-32.a)
  find_library(NEEDLE_STATIC_UTF8PROC libutf8proc.a)
  foreach(archive ${NEEDLE_STATIC_PCRE2} ${NEEDLE_STATIC_UTF8PROC})
    if(archive)
      target_link_options(needle PRIVATE LINKER:--whole-archive,${archive},--no-whole-archive)
    endif()
  endforeach()
endif()
