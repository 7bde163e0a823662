#pragma once

#include <functional>

#include "dense/matrix.h"
#include "needle/kernels/thread_team.h"

namespace needle::train {

// Parallel loops. Work is cut up by its size alone, and no two parts add to one sum, so results do
// not depend on the number of threads.
class Workers {
 public:
  // 0 is one for each processor.
  explicit Workers(std::size_t threads);

  // If calls throw, the first one's exception is thrown when all have ended.
  void each(Index count, const std::function<void(Index i)>& body);
  void each_tile(Index tokens, const std::function<void(Index first, Index count)>& body);
  void each_token(Index tokens, const std::function<void(Index token)>& body);

  void add_product(Matrix& out, const Operand& a, const Operand& b);
  Matrix product(const Operand& a, const Operand& b);

 private:
  kernels::ThreadTeam team_;
};

}  // namespace needle::train
