#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/thread_team.h"
#include "needle/model/model.h"
#include "needle/model/sequence.h"

namespace needle::model {

class Network;
class RowBuffer;
struct Row;
struct Tile;
struct TileProgress;

// Runs a batch of tokens, from one sequence or several; a decode step is a batch of one. It cuts
// the batch into tiles and gives them to its threads. The model's own steps are in src/network.cpp.
class ForwardPass {
 public:
  struct Segment {
    Sequence* sequence;
    std::span<const TokenId> tokens;  // one or more, each below the vocabulary's size
    std::size_t first_output = 0;     // no logits will be asked for the tokens before this
  };

  // The model must outlive this.
  explicit ForwardPass(const Model& model, PassOptions options = {});
  ~ForwardPass();

  const Model& model() const { return model_; }
  std::size_t threads() const { return team_.size(); }
  std::size_t chunk() const { return chunk_; }

  // Appends each segment to its own sequence. There are at most chunk() tokens in all, and logits()
  // numbers them from 0 as rows.
  void run(std::span<const Segment> segments);

  // Adds any number of tokens, in as many passes as it takes. Returns the last one's row, which
  // alone has logits.
  std::size_t run(Sequence& sequence, std::span<const TokenId> tokens);

  // [rows, logit_count] for some rows of the last pass. It lasts until the next call.
  std::span<float> logits(std::span<const std::size_t> rows);

  // The reference hides pad tokens when it computes the heads, though not for the logits: a pad
  // takes up its position, and no attention, tap or n-gram of a later token starts at it. If the
  // sequence has heads and pads, this runs it again in that way. Call it after taking the logits,
  // and before reading the heads.
  void hide_pads_from_heads(Sequence& sequence);

 private:
  void gather_rows(std::span<const Segment> segments);
  void cut_tiles();

  const Model& model_;
  kernels::ThreadTeam team_;
  const std::size_t chunk_;
  std::vector<std::unique_ptr<Network>> networks_;  // by thread

  std::vector<Row> rows_;
  std::vector<Tile> tiles_;
  std::vector<TileProgress> progress_;  // by tile
  std::unique_ptr<RowBuffer> outputs_;  // by row: the final state, from which its logits come
  kernels::Buffer<float> logits_;
};

}  // namespace needle::model
