// A LoRA adapter: for each kernel that it lists, W += scale * A * B.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "needle/formats/checkpoint/tensor_file.h"

namespace needle {

struct Adapter {
  // The leading axes, such as layers, are those of the kernel.
  struct Factors {
    NdArray a;  // [..., in, rank]
    NdArray b;  // [..., rank, out]

    Shape product_shape() const;
  };

  std::string name;  // for messages
  TensorFile file;
  std::map<std::string, Factors, std::less<>> kernels;  // by checkpoint path; all values are finite
  float scale = 0;
  std::string trained_bits;         // a width or a bits map, or empty if none is recorded
  bool tuned_without_date = false;  // on tools that take a date, with no day added to the prompts

  // Maps the file. Errors start with its name.
  static Adapter open(const std::filesystem::path& path);
  static Adapter from_file(const std::string& name, TensorFile file);
};

// Returns float32 values. As in training, the update is rounded to the kernel's type, and so is
// the sum.
NdArray merge_factors(const NdArray& kernel, const Adapter::Factors& factors, float scale);

}  // namespace needle
