#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "needle/formats/bytes.h"
#include "needle/kernels/operands.h"

namespace needle::model {

// Collects the runs of a kernels::Lookahead. It holds about as many as a layer's projections have
// time to prefetch, and leaves out the rest.
class LookaheadList {
 public:
  LookaheadList() {}  // NOLINT(*-equals-default,*-member-init): only what is added is read

  void add(ByteSpan bytes) {
    for (std::size_t i = 0; i < bytes.size() && count_ < runs_.size(); i += kRunBytes)
      runs_[count_++] = &bytes[i];
  }

  kernels::Lookahead runs() const { return {runs_.data(), runs_.data() + count_}; }

 private:
  static constexpr std::size_t kRunBytes = kernels::Lookahead::kRunBytes;

  std::array<const std::uint8_t*, 320> runs_;
  std::size_t count_ = 0;
};

}  // namespace needle::model
