#include "needle/train/lora.h"

#include <random>

#include "needle/export/adapted_model.h"

namespace needle::train {

LoraLayout::LoraLayout(const Archive& archive, std::size_t rank, float scale)
    : layers_(archive.geometry().layers), rank_(rank), scale_(scale) {
  for (const Role role : kAdaptedRoles) {
    const Tensor& tensor = archive.tensor(role);
    Kernel& kernel = kernels_.emplace_back(
        Kernel{role, tensor.checkpoint_path(), tensor.shape[1], tensor.shape[0], size_});
    kernel.b = a_offset(kernel, layers_);
    size_ = b_offset(kernel, layers_);
  }
}

std::vector<float> LoraLayout::initial(std::uint64_t seed) const {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal(0, 1 / static_cast<float>(rank_));
  std::vector<float> parameters(size_);
  for (const Kernel& kernel : kernels_)
    for (std::size_t i = kernel.a; i < kernel.b; ++i) parameters[i] = normal(random);
  return parameters;
}

Adapter::Factors LoraLayout::factors(std::span<const float> parameters, const Kernel& kernel,
                                     std::size_t layer) const {
  const auto view = [&](std::size_t offset, std::size_t rows, std::size_t cols) {
    return NdArray(kFloat32, {rows, cols}, Blob{bytes_of(parameters.subspan(offset, rows * cols))});
  };
  return {view(a_offset(kernel, layer), kernel.in, rank_),
          view(b_offset(kernel, layer), rank_, kernel.out)};
}

std::vector<NamedFloats> LoraLayout::named(std::span<const float> parameters) const {
  std::vector<NamedFloats> arrays;
  const auto add = [&](std::string path, const Shape& shape, std::size_t offset) {
    arrays.push_back({std::move(path), shape, parameters.subspan(offset, element_count(shape))});
  };
  for (const Kernel& kernel : kernels_) {
    add("lora/" + kernel.path + "/A", {layers_, kernel.in, rank_}, kernel.a);
    add("lora/" + kernel.path + "/B", {layers_, rank_, kernel.out}, kernel.b);
  }
  return arrays;
}

}  // namespace needle::train
