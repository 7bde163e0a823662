// Aligned text, for the reports of build and inspect.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "needle/export/breakdown.h"

namespace needle::cli {

class Table {
 public:
  // A letter for each column: l to align it left, r to align it right.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  // Cells are made printable. A row may leave out its last ones.
  void add(const std::vector<std::string>& cells);

  // Each line is indented, and ends with a line feed.
  std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

// "13.7 MB", in powers of 1000.
std::string format_bytes(std::size_t bytes);

// "45,211,136"
std::string format_count(std::size_t count);

// "a, b, c", or "none".
std::string format_list(const std::vector<std::string>& items);

Table breakdown_table(const Breakdown& breakdown, bool with_errors);

}  // namespace needle::cli
