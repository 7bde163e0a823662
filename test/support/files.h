#pragma once

#include <filesystem>
#include <string_view>

namespace needle::test {

// A path from the top of the project, such as "test/data/cases/cases.json".
std::filesystem::path project_path(std::string_view relative);

// A path in ../shared. If it is absent the whole program ends as skipped, so tests that call this
// have a program of their own.
std::filesystem::path shared_path(std::string_view relative);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace needle::test
