// How a model is run.
#pragma once

#include <cstddef>

namespace needle {

namespace kernels {
struct KernelSet;
}

struct Arithmetic {
  const kernels::KernelSet* kernels = nullptr;  // by default, the fastest that can run here
  // The exact path has float32 matrices and a float32 KV cache, and runs on Eigen. The default, the
  // tuned path, keeps the weights packed, and rounds their inputs and the KV cache to int8.
  bool exact = false;
};

struct PassOptions {
  static constexpr std::size_t kMaxChunk = 1024;

  std::size_t threads = 0;  // 0 chooses by the processors and the size of the model
  std::size_t chunk = 0;    // the most tokens in a pass; 0 chooses by the threads
};

// The positions [first, end).
struct PositionRange {
  std::size_t first;
  std::size_t end;
};

}  // namespace needle
