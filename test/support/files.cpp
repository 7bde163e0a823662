#include "support/files.h"

#include <cstdlib>
#include <fstream>
#include <random>

#include "needle/formats/error.h"

namespace needle::test {

namespace fs = std::filesystem;

fs::path project_path(std::string_view relative) { return fs::path(NEEDLE_SOURCE_DIR) / relative; }

fs::path shared_path(std::string_view relative) {
  fs::path path = project_path("../shared") / relative;
  if (!fs::exists(path)) {
    fmt::print(stderr, "skipped: ../shared/{} is absent\n", relative);
    std::_Exit(77);
  }
  return path;
}

TemporaryFolder::TemporaryFolder() {
  std::random_device random;
  do {
    path_ = fs::temp_directory_path() / fmt::format("needle-test-{:x}", random());
  } while (!fs::create_directory(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(std::string_view name, std::string_view content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

}  // namespace needle::test
