# Built on request, by scripts/bench_grammar.py, and not installed.
add_executable(bench_grammar EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(bench_grammar PRIVATE needle::grammar)
