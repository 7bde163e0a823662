#include "dense/workers.h"

#include <algorithm>
#include <exception>
#include <vector>

#include "needle/kernels/processors.h"

namespace needle::train {
namespace {

Index parts_of(Index size, Index most) { return (size + most - 1) / most; }

// Some of the rows that are stored, or some of the columns.
Operand slice(Operand m, bool of_stored_rows, Index first, Index count) {
  m.values += of_stored_rows ? first * m.stride : first;
  (of_stored_rows ? m.rows : m.cols) = count;
  return m;
}

}  // namespace

Workers::Workers(std::size_t threads)
    : team_(threads != 0 ? threads : kernels::fast_processors()) {}

void Workers::each(Index count, const std::function<void(Index)>& body) {
  std::vector<std::exception_ptr> failures(count);
  team_.run(count, [&](std::size_t task, std::size_t /*thread*/) {
    try {
      body(index(task));
    } catch (...) {
      failures[task] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

void Workers::each_tile(Index tokens, const std::function<void(Index, Index)>& body) {
  constexpr Index kTile = 32;
  each(parts_of(tokens, kTile),
       [&](Index tile) { body(tile * kTile, std::min(kTile, tokens - tile * kTile)); });
}

void Workers::each_token(Index tokens, const std::function<void(Index)>& body) {
  each_tile(tokens, [&](Index first, Index count) {
    for (Index token = first; token < first + count; ++token) body(token);
  });
}

// Eigen copies both operands of each part, so the parts are large.
void Workers::add_product(Matrix& out, const Operand& a, const Operand& b) {
  constexpr Index kMostRows = 256;
  constexpr Index kCols = 384;
  const Index row_parts = std::max<Index>(parts_of(out.rows(), kMostRows), 2);
  const Index rows = parts_of(out.rows(), row_parts);
  each(row_parts * parts_of(out.cols(), kCols), [&](Index part) {
    const Index row = part % row_parts * rows;
    const Index col = part / row_parts * kCols;
    const Index height = std::min(rows, out.rows() - row);
    const Index width = std::min(kCols, out.cols() - col);
    if (height > 0)
      train::add_product(out.block(row, col, height, width),
                         slice(a, !a.is_transposed, row, height),
                         slice(b, b.is_transposed, col, width));
  });
}

Matrix Workers::product(const Operand& a, const Operand& b) {
  Matrix out(rows_of(a), cols_of(b));
  each_tile(out.rows(), [&](Index first, Index count) { out.middleRows(first, count).setZero(); });
  add_product(out, a, b);
  return out;
}

}  // namespace needle::train
