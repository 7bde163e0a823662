// Which width each matrix gets: "4", or a map such as "default=2,embedding=4,mhc=4".
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/directory.h"

namespace needle {

// Widths are the directory's `bits`: 1 to 4, or 5 for ternary, which is spelled 1.58.
double nominal_bits(std::size_t width);

class BitsMap {
 public:
  static BitsMap parse(std::string_view text);

  // For a CQ tensor. The longest key that starts its name wins. A head's matrices always get 4.
  std::size_t width_of(const TensorSpec& spec) const;

  // An Error if some key matches none of these matrices.
  void check_keys(std::span<const Tensor> tensors) const;

  const std::string& text() const { return text_; }

  // About keys that may not do what they seem to.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Entry {
    std::string spelling;
    std::size_t width;
  };

  BitsMap() = default;
  void add(std::string_view key, std::size_t width);

  std::string text_;
  std::size_t default_ = 0;
  std::map<std::string, Entry, std::less<>> entries_;  // by canonical key
  std::vector<std::string> warnings_;
};

}  // namespace needle
