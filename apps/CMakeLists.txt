add_subdirectory(needle)
