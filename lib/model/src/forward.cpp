#include "needle/model/forward.h"

#include <algorithm>
#include <atomic>
#include <cassert>

#include "needle/kernels/processors.h"
#include "network.h"
#include "tile.h"

namespace needle::model {
namespace {

// Each tile unpacks all of the weights for itself, which does not pay for fewer rows than this.
constexpr std::size_t kLeastTileRows = 4;

std::size_t thread_count(const Geometry& g, std::size_t asked) {
  // In a decode step the threads synchronise every few microseconds, so more gain little.
  constexpr std::size_t kMostThreads = 4;
  // A layer with fewer attention weights takes less time than waking a second thread.
  constexpr std::size_t kLeastWeights = std::size_t{1} << 17;
  if (asked != 0) return asked;
  if (ProjectionOffsets(g).end * g.d < kLeastWeights) return 1;
  return std::min(kernels::fast_processors(), kMostThreads);
}

std::size_t chunk_size(std::size_t threads, std::size_t asked) {
  constexpr std::size_t kTilesPerThread = 4;
  return std::min(asked != 0 ? asked : threads * kTilesPerThread * Tile::kMostRows,
                  PassOptions::kMaxChunk);
}

}  // namespace

ForwardPass::ForwardPass(const Model& model, PassOptions options)
    : model_(model),
      team_(thread_count(model.geometry(), options.threads)),
      chunk_(chunk_size(team_.size(), options.chunk)),
      progress_(chunk_),
      outputs_(std::make_unique<RowBuffer>(chunk_, model.geometry().d)) {
  for (std::size_t thread = 0; thread < team_.size(); ++thread)
    networks_.push_back(std::make_unique<Network>(model, thread == 0 ? team_.size() : 1));
  rows_.reserve(chunk_);
  tiles_.reserve(chunk_);
}

ForwardPass::~ForwardPass() = default;

void ForwardPass::run(std::span<const Segment> segments) {
  gather_rows(segments);
  cut_tiles();
  if (tiles_.size() == 1) {
    tiles_.front().team = &team_;
    return networks_.front()->run(tiles_.front());
  }
  // A tile waits for the one before it. Handing tiles out in order ensures that one is running.
  std::atomic<std::size_t> next = 0;
  team_.run(tiles_.size(), [&](std::size_t /*task*/, std::size_t thread) {
    networks_[thread]->run(tiles_[next++]);
  });
}

std::size_t ForwardPass::run(Sequence& sequence, std::span<const TokenId> tokens) {
  while (!tokens.empty()) {
    const Segment segment{&sequence, tokens.first(std::min(chunk_, tokens.size())),
                          tokens.size() - 1};
    run({&segment, 1});
    tokens = tokens.subspan(segment.tokens.size());
  }
  return rows_.size() - 1;
}

std::span<float> ForwardPass::logits(std::span<const std::size_t> rows) {
  const std::size_t width = model_.geometry().logit_count();
  logits_.resize(rows.size() * width);
  Row chosen[Tile::kMostRows];
  for (std::size_t first = 0; first < rows.size(); first += Tile::kMostRows) {
    const std::size_t count = std::min(Tile::kMostRows, rows.size() - first);
    for (std::size_t i = 0; i < count; ++i) chosen[i] = rows_[rows[first + i]];
    networks_.front()->unembed({.rows = {chosen, count}, .team = &team_}, &logits_[first * width]);
  }
  return logits_;
}

void ForwardPass::hide_pads_from_heads(Sequence& sequence) {
  if (sequence.heads_.empty() || std::ranges::count(sequence.tokens(), kPadToken) == 0) return;
  std::vector<HeadKind> heads(sequence.heads_.size());
  std::ranges::transform(sequence.heads_, heads.begin(), &HeadPools::kind);
  Sequence masked(model_, sequence.cache_.window(), heads);
  masked.hides_pads_ = true;
  run(masked, sequence.tokens());
  sequence = std::move(masked);
}

void ForwardPass::gather_rows(std::span<const Segment> segments) {
  rows_.clear();
  for (const auto& [sequence, tokens, first_output] : segments) {
    const std::size_t start = sequence->length();
    sequence->append(tokens);
    for (std::size_t i = 0; i < tokens.size(); ++i)
      rows_.push_back(
          {sequence, start + i, i >= first_output ? (*outputs_)[rows_.size()] : nullptr});
  }
  assert(!rows_.empty() && rows_.size() <= chunk_);
}

// Tiles are cut only between sequences or between KV pages, so no two write to one page. Several
// sequences are spread evenly over the threads; the rows of a lone one fill as few tiles as they
// can.
void ForwardPass::cut_tiles() {
  const std::size_t count = rows_.size();
  const auto continues = [&](std::size_t row) {
    return row > 0 && rows_[row].sequence == rows_[row - 1].sequence;
  };
  const auto next_cut = [&](std::size_t row) {
    do ++row;
    while (row < count && continues(row) && rows_[row].position % kernels::kPageSlots != 0);
    return row;
  };
  const bool one_sequence = rows_.front().sequence == rows_.back().sequence;
  const std::size_t wanted =
      one_sequence || count < 2 * kLeastTileRows
          ? count
          : std::max(kLeastTileRows, kernels::divide_up(count, team_.size()));

  tiles_.clear();
  for (std::size_t first = 0, end = 0; first < count; first = end) {
    end = next_cut(first);
    while (end < count && end - first < wanted && next_cut(end) - first <= Tile::kMostRows)
      end = next_cut(end);
    TileProgress* progress = &progress_[tiles_.size()];
    progress->ordered_steps.store(0, std::memory_order_relaxed);
    tiles_.push_back({std::span(rows_).subspan(first, end - first), progress,
                      continues(first) ? progress - 1 : nullptr});
  }
}

}  // namespace needle::model
