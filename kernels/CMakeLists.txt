needle_library(
  kernels
  cq.cpp
  hadamard.cpp
  processors.cpp
  thread_team.cpp)
target_link_libraries(needle_kernels PUBLIC Threads::Threads)

# Quantising is plain loops, written for the compiler to vectorise.
target_sources(needle_kernels PRIVATE lloyd_max.cpp numpy_random.cpp precision.cpp quantize.cpp)
set_source_files_properties(precision.cpp quantize.cpp PROPERTIES COMPILE_OPTIONS
                            "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
