// The routines on which training spends its time. Eigen chooses its instructions when it is
// compiled, so on x86-64 they are compiled three times, and no type of Eigen's appears here.
#pragma once

#include <cstddef>

namespace needle::train {

using Index = std::ptrdiff_t;

// A row-major matrix, or its transpose.
struct Operand {
  const float* values;
  Index rows;  // these three are as it is stored
  Index cols;
  Index stride;
  bool is_transposed;
};

// Some columns of a matrix that GPTQ is rounding. Each is stored as a row of `width` values.
struct RoundingBlock {
  float* weights;             // [columns, width]; they become the errors, each divided by its pivot
  const float* const* norms;  // for each column, [width]
  float* levels;              // [columns, width]: the level that each weight is given
  Index columns;
  Index width;
  Operand feedback;       // [columns, columns], upper triangular
  const float* codebook;  // ascending
  Index codebook_size;
};

struct Routines {
  // out += factor * a * b. At most one of the two is transposed.
  void (*add_product)(float* out, Index stride, const Operand& a, const Operand& b, float factor);
  void (*softmax)(float* values, Index count);
  // Rounds each column in turn, and takes its error from those after it.
  void (*round_block)(const RoundingBlock& block);
};

extern const Routines kAvx2Routines, kAvx512Routines;

// The fastest that this processor has.
const Routines& routines();

}  // namespace needle::train
