# The CMake package, and CPack's archives and .deb. Each target installs itself where it is made.

if(NEEDLE_BUNDLE)
  install(DIRECTORY ${NEEDLE_LICENSES} DESTINATION ${CMAKE_INSTALL_DOCDIR})
else()
  include(CMakePackageConfigHelpers)
  set(version_file ${PROJECT_BINARY_DIR}/needleConfigVersion.cmake)
  write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)

  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/needle)
  install(TARGETS needle_all EXPORT needle)
  install(EXPORT needle FILE needleTargets.cmake NAMESPACE needle:: DESTINATION ${package_dir})
  install(FILES scripts/cmake/needleConfig.cmake ${version_file} DESTINATION ${package_dir})
endif()

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(PROJECT_IS_TOP_LEVEL)
  string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} platform)
  set(CPACK_PACKAGE_FILE_NAME needle-${PROJECT_VERSION}-${platform})
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
  set(CPACK_PACKAGE_CONTACT "The needle project")
  set(CPACK_PACKAGE_DESCRIPTION
      "Builds, inspects and runs Cactus Compute's Needle models on the CPU.\n"
      "It includes the C++ libraries, their headers and a CMake package.")
  string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  elseif(APPLE OR NEEDLE_BUNDLE)
    set(CPACK_GENERATOR TGZ)
  else()
    set(CPACK_GENERATOR TGZ DEB)
  endif()
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)

  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION utils)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS emboss) # which has a /usr/bin/needle too
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, ca-certificates, libedit2") # for `needle pull`, and line editing
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libpcre2-dev, libstemmer-dev, libutf8proc-dev, libmd-dev, zlib1g-dev") # for the CMake package
  include(CPack)
endif()
