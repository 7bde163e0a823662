#include "exact.h"

#include <algorithm>

#include "exact-inl.h"

namespace needle::model::exact {

kernels::PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim) {
  return {.qk_dim = qk_dim,
          .v_dim = v_dim,
          .values = kPageSlots * qk_dim * sizeof(float),
          .bytes = kPageSlots * (qk_dim + v_dim) * sizeof(float)};
}

void store(const kernels::PageLayout& layout, const float* key, const float* value,
           std::uint8_t* head, std::size_t slot) {
  std::copy_n(key, layout.qk_dim, reinterpret_cast<float*>(head) + slot * layout.qk_dim);
  std::copy_n(value, layout.v_dim,
              reinterpret_cast<float*>(head + layout.values) + slot * layout.v_dim);
}

const Kernels& kernels_for([[maybe_unused]] const kernels::KernelSet& set) {
#ifdef __x86_64__
  if (set.has_avx2) return kWithAvx2;
#endif
  static constexpr Kernels kPortable{multiply, attend};
  return kPortable;
}

}  // namespace needle::model::exact
