#include "needle/export/breakdown.h"

#include <algorithm>
#include <cmath>

#include "needle/export/bits_map.h"

namespace needle {
namespace {

constexpr std::string_view kUnquantised = "unquantised";

void add(Share& share, const Tensor& tensor, const kernels::Distortion& distortion) {
  ++share.tensors;
  share.weights += element_count(tensor.shape);
  share.bytes += tensor.bytes.size();
  share.bits.insert(nominal_bits(tensor));
  share.distortion += distortion;
}

}  // namespace

std::string kind_of(const Tensor& tensor) {
  using Scope = TensorSpec::Scope;
  if (tensor.dtype != Dtype::cq) return std::string(kUnquantised);
  if (tensor.scope == Scope::layer) return fmt::format("attn.{}", tensor.stem);
  if (tensor.scope == Scope::site) return fmt::format("engram.{}", tensor.stem);
  if (tensor.scope == Scope::head) return "heads";
  return tensor.role == Role::embedding ? "embedding" : "mhc_phi";
}

double nominal_bits(const Tensor& tensor) {
  if (tensor.dtype == Dtype::cq) return nominal_bits(tensor.bits);
  return tensor.dtype == Dtype::f16 ? 16 : 32;
}

double relative_error(const kernels::Distortion& distortion) {
  return distortion.signal > 0 ? std::sqrt(distortion.noise / distortion.signal) : 0;
}

Breakdown break_down(const Archive& archive, std::span<const kernels::Distortion> distortions) {
  Breakdown breakdown{.total = {"total"}};
  std::vector<Share>& kinds = breakdown.kinds;
  for (std::size_t i = 0; i < archive.tensors().size(); ++i) {
    const Tensor& tensor = archive.tensors()[i];
    if (tensor.dtype == Dtype::raw) continue;
    const std::string kind = kind_of(tensor);
    const auto found = std::ranges::find(kinds, kind, &Share::kind);
    const kernels::Distortion lost = distortions.empty() ? kernels::Distortion{} : distortions[i];
    add(found != kinds.end() ? *found : kinds.emplace_back(Share{kind}), tensor, lost);
    add(breakdown.total, tensor, lost);
  }
  std::stable_partition(kinds.begin(), kinds.end(),
                        [](const Share& share) { return share.kind != kUnquantised; });
  return breakdown;
}

}  // namespace needle
