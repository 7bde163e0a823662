#include <fmt/format.h>

#include "needle/formats/archive.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  fmt::print("generation {}\n", needle::Archive::open(argv[1]).geometry().generation);
}
