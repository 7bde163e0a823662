#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "needle/export/adapter.h"
#include "needle/formats/archive.h"
#include "needle/formats/checkpoint/writers.h"

namespace needle::train {

// Where an adapter's factors lie in one vector of parameters, or of their gradients.
class LoraLayout {
 public:
  // One kind of matrix. In the vector, A is [layers, in, rank] and B is [layers, rank, out].
  struct Kernel {
    Role role;
    std::string path;
    std::size_t in;
    std::size_t out;
    std::size_t a;  // offsets
    std::size_t b;
  };

  LoraLayout(const Archive& archive, std::size_t rank, float scale);

  std::span<const Kernel> kernels() const { return kernels_; }
  std::size_t size() const { return size_; }
  std::size_t rank() const { return rank_; }
  float scale() const { return scale_; }

  std::size_t a_offset(const Kernel& kernel, std::size_t layer) const {
    return kernel.a + layer * kernel.in * rank_;
  }
  std::size_t b_offset(const Kernel& kernel, std::size_t layer) const {
    return kernel.b + layer * rank_ * kernel.out;
  }

  // A is normal, with a deviation of 1 / rank. B is zero, so the model starts as it was.
  std::vector<float> initial(std::uint64_t seed) const;

  // Views of the parameters.
  Adapter::Factors factors(std::span<const float> parameters, const Kernel& kernel,
                           std::size_t layer) const;
  std::vector<NamedFloats> named(std::span<const float> parameters) const;

 private:
  std::vector<Kernel> kernels_;
  std::size_t layers_;
  std::size_t rank_;
  float scale_;
  std::size_t size_ = 0;
};

}  // namespace needle::train
