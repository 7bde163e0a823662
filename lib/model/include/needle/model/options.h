// How a model is run.
#pragma once

#include <cstddef>
#include <cstdint>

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

// How long a model depends on its archive's file, if that is mapped. Either way it copies its
// matrices as it loads.
enum class FileUse : std::uint8_t {
  // The engram tables stay in the file, so that only the rows in use are resident.
  while_running,
  // They are copied too, and the model goes on answering if the file is overwritten.
  while_loading,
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
