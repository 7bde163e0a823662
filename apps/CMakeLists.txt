add_subdirectory(bench_grammar)
add_subdirectory(demo)
add_subdirectory(libneedle)
add_subdirectory(needle)
