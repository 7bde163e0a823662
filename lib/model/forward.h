// The forward pass, for both generations and both paths.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/thread_team.h"
#include "needle/model/attention.h"
#include "needle/model/block.h"
#include "needle/model/engram.h"
#include "needle/model/model.h"
#include "needle/model/sequence.h"

namespace needle {

struct PassOptions {
  static constexpr std::size_t kMaxChunk = 1024;

  std::size_t threads = 0;  // 0 chooses by the processors and the size of the model
  std::size_t chunk = 0;    // the most tokens in a pass; 0 chooses by the threads
};

// Runs a block of tokens, from one sequence or several. Decoding is a block of one. It owns the
// threads and the scratch, and nothing that lasts from one pass to the next.
class ForwardPass {
 public:
  struct Segment {
    Sequence* sequence;
    std::span<const TokenId> tokens;  // one or more, each below the vocabulary's size
  };

  // The model must outlive this.
  explicit ForwardPass(const Model& model, PassOptions options = {});

  const Model& model() const { return model_; }
  std::size_t threads() const { return team_.size(); }
  std::size_t chunk() const { return chunk_; }

  // Adds each segment to its own sequence. The tokens, chunk() at most, are the pass's rows.
  void run(std::span<const Segment> segments);

  // Adds any number of tokens, in as many passes as it takes. Returns the last one's row.
  std::size_t run(Sequence& sequence, std::span<const TokenId> tokens);

  // [rows, logit_count] for some rows of the last pass. It lasts until the next call.
  std::span<float> logits(std::span<const std::size_t> rows);

 private:
  // What one thread needs for a tile.
  struct Workspace {
    ProductInput input;
    kernels::Buffer<float> row;
    kernels::Buffer<float> mlp;
  };

  // Some rows of the block. Several tiles run side by side; a lone one splits its products instead.
  struct Tile : RowRange {
    Workspace& workspace;
    bool alone;
  };

  // Rows of a matrix, and where their results start in a row of the output.
  struct Product {
    const Matrix& matrix;
    std::size_t first;
    std::size_t count;
    std::size_t out_offset;
  };

  void gather_block(std::span<const Segment> segments);
  template <typename Step>
  void each_tile(const Step& step);
  void multiply(const Tile& tile, std::initializer_list<Product> products, float* out,
                std::size_t out_stride);

  void embed(const Tile& tile);
  void read_lanes(const Tile& tile, std::size_t layer);
  void project_engram(const Tile& tile, std::size_t site);
  void add_engram(const Tile& tile);
  void project_attention(const Tile& tile, std::size_t layer);
  void finish_layer(const Tile& tile, std::size_t layer);
  void mean_of_lanes(std::size_t row, float* out);
  void pool_cells(std::size_t cell);

  const Model& model_;
  const Geometry& g_;
  const Weights& weights_;
  const kernels::KernelSet& kernels_;
  const ProjectionOffsets at_;
  kernels::ThreadTeam team_;
  const std::size_t chunk_;

  Block block_;
  bool pooling_ = false;  // some sequence of the block keeps a head
  Attention attention_;
  Engram engram_;
  RowBuffer lanes_;        // the residual state [lanes, d]
  RowBuffer mixing_;       // pre [lanes], post [lanes], res [lanes, lanes]
  RowBuffer before_;       // the lanes blended: what the layer's block is given
  RowBuffer after_;        // and what it makes of that
  RowBuffer projections_;  // the results of whichever products ran last
  RowBuffer cells_;
  std::vector<Workspace> workspaces_;  // by thread
  kernels::Buffer<float> logits_;
};

}  // namespace needle
