// What the network fixes and no archive stores. Inference and training must agree on all of it.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "needle/formats/geometry.h"

namespace needle::model {

// Where the attention's four projections start, when they lie end to end in a row.
struct ProjectionOffsets {
  explicit ProjectionOffsets(const Geometry& g)
      : k(g.heads * g.qk_dim),
        v(k + g.kv_heads * g.qk_dim),
        gate(v + g.kv_heads * g.v_dim),
        end(gate + g.heads * g.v_dim) {}

  std::size_t k, v, gate, end;  // q is at 0
};

// What is added to the stored bias of a lane's gate. A layer's own lane is layer % lanes, and these
// make it read and write mostly that one.
struct LaneOffsets {
  float own_lane = 0;
  float other_lanes = 0;
};
inline constexpr LaneOffsets kPreOffsets{4, -4};
inline constexpr LaneOffsets kPostOffsets{0, -4};

// The angles that queries and keys are rotated by. They are in float32, as upstream's are: doubles
// would give visibly different ones at late positions.
class RotaryAngles {
 public:
  explicit RotaryAngles(const Geometry& g) {
    for (std::size_t i = 0; i < g.qk_dim; i += 2)
      frequencies_.push_back(
          1 / std::pow(g.rope_theta, static_cast<float>(i) / static_cast<float>(g.qk_dim)));
  }

  // Writes qk_dim / 2 cosines, and then as many sines.
  void write(std::size_t position, float* out) const {
    for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
      const float angle = static_cast<float>(position) * frequencies_[pair];
      out[pair] = std::cos(angle);
      out[frequencies_.size() + pair] = std::sin(angle);
    }
  }

 private:
  std::vector<float> frequencies_;
};

}  // namespace needle::model
