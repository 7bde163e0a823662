#pragma once

#include <cstddef>
#include <initializer_list>

#include "matrix.h"
#include "tile.h"

namespace needle::model {

// Multiplies `input` by the first `rows` rows of each matrix, on as many of the tile's threads as
// are worth it. The matrices' results for input row t lie end to end from out[t * out_stride].
void parallel_multiply(const Tile& tile, std::initializer_list<const Matrix*> matrices,
                       std::size_t rows, const ProductInput& input, float* out,
                       std::size_t out_stride);

}  // namespace needle::model
