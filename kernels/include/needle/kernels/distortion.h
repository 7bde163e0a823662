#pragma once

namespace needle::kernels {

// What quantising lost, as sums of squares: of the weights, and of their differences from what is
// stored.
struct Distortion {
  double signal = 0;
  double noise = 0;  // not finite if a weight is not, or if a norm overflows f16

  Distortion& operator+=(const Distortion& other) {
    signal += other.signal;
    noise += other.noise;
    return *this;
  }
};

}  // namespace needle::kernels
