needle_library(
  model
  attention.cpp
  engram.cpp
  exact.cpp
  forward.cpp
  heads.cpp
  kv_cache.cpp
  matrix.cpp
  model.cpp
  network.cpp
  sequence.cpp
  table.cpp
  weights.cpp)
target_link_libraries(needle_model PUBLIC needle::formats needle::kernels PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
