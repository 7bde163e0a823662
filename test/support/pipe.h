#pragma once

#include <array>
#include <string>
#include <string_view>

namespace needle::test {

// A pipe whose reader opens it by a path.
class Pipe {
 public:
  Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  const std::string& path() const { return path_; }
  void write(std::string_view text) const;
  void finish();

 private:
  std::string path_;
  std::array<int, 2> ends_{-1, -1};  // the reader's, where it is ours, and the writer's
};

}  // namespace needle::test
