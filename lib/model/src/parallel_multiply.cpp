#include "parallel_multiply.h"

#include <algorithm>

namespace needle::model {

void parallel_multiply(const Tile& tile, std::initializer_list<const Matrix*> matrices,
                       std::size_t rows, const ProductInput& input, float* out,
                       std::size_t out_stride) {
  // Fewer multiplications than this take less time than handing them to another thread.
  constexpr std::size_t kLeastTaskWork = std::size_t{1} << 18;
  // The most rows that any kernel computes at once.
  constexpr std::size_t kRowMultiple = 32;

  const std::size_t total = matrices.size() * rows;
  const std::size_t threads = std::clamp<std::size_t>(
      total * input.cols() * input.rows() / kLeastTaskWork, 1, tile.threads());
  const std::size_t task_rows = kernels::round_up(kernels::divide_up(total, threads), kRowMultiple);
  const auto run_task = [=, &input](std::size_t task, std::size_t /*thread*/) {
    const std::size_t end = std::min(total, (task + 1) * task_rows);
    for (std::size_t first = task * task_rows, count = 0; first < end; first += count) {
      count = std::min(end - first, rows - first % rows);
      std::data(matrices)[first / rows]->multiply(input, first % rows, count, out + first,
                                                  out_stride);
    }
  };
  tile.parallel_for(kernels::divide_up(total, task_rows), run_task);
}

}  // namespace needle::model
