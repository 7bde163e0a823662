needle_library(
  kernels
  cq.cpp
  hadamard.cpp
  processors.cpp
  thread_team.cpp)
target_link_libraries(needle_kernels PUBLIC Threads::Threads)
