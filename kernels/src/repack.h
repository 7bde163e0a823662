// Moves codes between a file's rows and the tiles of a PackedMatrix. Coding says where each goes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "needle/kernels/operands.h"

namespace needle::kernels {

struct TileShape {
  Coding coding;
  std::size_t lanes;      // a multiple of 4
  std::size_t row_bytes;  // a multiple of 16
};

// `rows` are all of the tile's, end to end.
void pack_tile(const TileShape& shape, const std::uint8_t* rows, std::uint8_t* tile);

// Gives one of those rows back.
void unpack_row(const TileShape& shape, const std::uint8_t* tile, std::size_t row,
                std::uint8_t* out);

}  // namespace needle::kernels
