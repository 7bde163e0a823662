#include "needle/formats/directory.h"

namespace needle {

std::size_t Tensor::implied_size() const {
  if (dtype != Dtype::cq) return element_count(shape) * (dtype == Dtype::f16 ? 2 : 4);
  const std::size_t code_bits = bits == 5 ? 2 : bits;
  const std::size_t groups =
      element_count({shape[0], (shape[1] + group - 1) / group, group}) / group;
  return groups * (group * code_bits / 8 + 2);  // the codes, and an f16 norm
}

void check_group(std::size_t group) {
  if (group < kMinGroup || group > kMaxGroup || !std::has_single_bit(group))
    fail("the group size is {}; expected a power of two from {} to {}", group, kMinGroup,
         kMaxGroup);
}

}  // namespace needle
