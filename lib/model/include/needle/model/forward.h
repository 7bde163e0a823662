#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/thread_team.h"
#include "needle/model/model.h"
#include "needle/model/network.h"
#include "needle/model/sequence.h"
#include "needle/model/tile.h"

namespace needle::model {

// Runs a block of tokens, from one sequence or several. Decoding is a block of one. It cuts the
// block into tiles for its threads; network.h has the steps.
class ForwardPass {
 public:
  struct Segment {
    Sequence* sequence;
    std::span<const TokenId> tokens;  // one or more, each below the vocabulary's size
    std::size_t first_output = 0;     // no logits will be asked for the tokens before this
  };

  // The model must outlive this.
  explicit ForwardPass(const Model& model, PassOptions options = {});

  const Model& model() const { return model_; }
  std::size_t threads() const { return team_.size(); }
  std::size_t chunk() const { return chunk_; }

  // Adds each segment to its own sequence. The tokens, chunk() at most, are the pass's rows.
  void run(std::span<const Segment> segments);

  // Adds any number of tokens, in as many passes as it takes. Returns the last one's row, which
  // alone has logits.
  std::size_t run(Sequence& sequence, std::span<const TokenId> tokens);

  // [rows, logit_count] for some rows of the last pass. It lasts until the next call.
  std::span<float> logits(std::span<const std::size_t> rows);

 private:
  void gather_rows(std::span<const Segment> segments);
  void cut_tiles();

  const Model& model_;
  kernels::ThreadTeam team_;
  const std::size_t chunk_;
  std::deque<Network> networks_;  // by thread

  std::vector<Row> rows_;
  std::vector<Tile> tiles_;
  std::vector<Tile::Progress> progress_;  // by tile
  RowBuffer outputs_;
  kernels::Buffer<float> logits_;
};

}  // namespace needle::model
