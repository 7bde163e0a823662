// read_archive ARCHIVE
#include "needle/formats/archive.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto archive = needle::Archive::open(argv[1]);
  const needle::Geometry& header = archive.geometry();
  fmt::print("generation {}, {} layers of {}\n", header.generation, header.layers, header.d);
  for (const needle::Tensor& tensor : archive.tensors())
    fmt::print("{} {} {}: {} bytes\n", tensor.name(), to_string(tensor.dtype),
               needle::to_string(tensor.shape), tensor.bytes.size());
}
