# A project of its own, against an installed needle. docs/embedding.md walks through it.
cmake_minimum_required(VERSION 3.25)
project(needle_examples LANGUAGES CXX)

find_package(needle REQUIRED)

foreach(example export_checkpoint read_archive generate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE needle::needle)
endforeach()
