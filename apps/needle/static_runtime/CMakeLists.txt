# Loading shared libraries is half of what a short command costs, so the program carries its own
# copies. The shared ones stay on the link line, where nothing needs them any more.
option(NEEDLE_STATIC_RUNTIME "Link libstdc++, spdlog, fmt and PCRE2 into the program where possible" ON)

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
  # Whole, because it comes before the code that calls it.
  find_library(NEEDLE_STATIC_PCRE2 libpcre2-32.a)
  if(NEEDLE_STATIC_PCRE2)
    target_link_options(needle PRIVATE LINKER:--whole-archive,${NEEDLE_STATIC_PCRE2},--no-whole-archive)
  endif()
endif()
