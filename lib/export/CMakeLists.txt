needle_library(
  export
  adapter.cpp
  bits_map.cpp
  breakdown.cpp
  build.cpp
  checkpoint.cpp
  config.cpp
  depth.cpp
  encode.cpp
  merge.cpp
  source.cpp
  unquantized.cpp
  values.cpp
  verify.cpp)
target_link_libraries(
  needle_export
  PUBLIC needle::formats needle::kernels
  PRIVATE needle::text $<BUILD_INTERFACE:Eigen3::Eigen>)
