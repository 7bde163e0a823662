// A LoRA adapter: for each kernel that it lists, W += scale * A * B.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "needle/formats/cact/trailer.h"
#include "needle/formats/checkpoint/tensor_file.h"
#include "needle/formats/layout.h"

namespace needle {

// The matrices of each layer that fine-tuning adapts.
inline constexpr std::array kAdaptedRoles{Role::q_proj, Role::k_proj, Role::v_proj, Role::gate_proj,
                                          Role::out_proj};
bool is_adapted(const TensorSpec& spec);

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
  std::string trained_bits;  // a width or a bits map, or empty if none is recorded
  std::size_t layers = 0;    // of the model that it was tuned on; 0 if it adapts no layer
  Trailer carried;           // for the archive that it is merged into

  // Maps the file. Errors start with its name.
  static Adapter open(const std::filesystem::path& path);
  static Adapter from_file(const std::string& name, TensorFile file);
};

// The entry of an adapter's metadata that holds `carried`.
Json::Member carried_entry(const Trailer& carried);

// Returns float32 values. As in training, the update is rounded to the kernel's type, and so is
// the sum.
NdArray merge_factors(const NdArray& kernel, const Adapter::Factors& factors, float scale);

}  // namespace needle
