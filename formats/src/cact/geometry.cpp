#include "needle/formats/geometry.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "needle/formats/error.h"

namespace needle {
namespace {

using G = Geometry;

void check_attention(const Geometry& g) {
  check_range("heads", g.heads, 1, G::kMaxHeads);
  check_range("kv_heads", g.kv_heads, 1, g.heads);
  if (g.heads % g.kv_heads != 0)
    fail("heads is {}; expected a multiple of kv_heads, {}", g.heads, g.kv_heads);

  const std::size_t widest = std::min(G::kMaxHeadDim, G::kMaxWidth / g.heads);
  const std::string_view qk_name = g.generation == 2 ? "head_dim" : "qk_dim";
  check_range(qk_name, g.qk_dim, 2, widest);
  if (g.qk_dim % 2 != 0) fail("{} is {}; rotary positions need an even number", qk_name, g.qk_dim);
  check_range("v_dim", g.v_dim, 1, widest);
  check_range("qkv_taps", g.qkv_taps, 0, G::kMaxTaps);
  if (!std::isfinite(g.rope_theta) || g.rope_theta <= 0)
    fail("rope_theta is {}; expected a finite number above 0", g.rope_theta);
}

void check_windows(const Geometry& g) {
  check_range("max_seq_len", g.max_seq_len, 1, G::kMaxSeqLen);
  check_range("kv_window", g.kv_window, 0, G::kMaxWindow);
  check_range("kv_bits", g.kv_bits, 0, 32);
  check_range("sliding_window", g.sliding_window, 0, G::kMaxWindow);
}

void check_engram(const Geometry& g) {
  check_range("n_sites", g.sites.size(), 0, g.max_sites());
  for (const std::size_t layer : g.sites) {
    check_range("an engram site's layer", layer, 0, g.layers - 1);
    if (std::ranges::count(g.sites, layer) > 1)
      fail("layer {} is an engram site twice; expected distinct layers", layer);
  }

  const std::size_t least = g.sites.empty() ? 0 : 1;
  check_range("n_orders", g.orders.size(), least, G::kMaxOrders);
  for (const std::size_t order : g.orders) check_range("an n-gram order", order, 1, G::kMaxOrder);
  check_range("engram_slots", g.engram_slots, least, G::kMaxSlots);
  check_range("engram_tables", g.engram_tables, least, G::kMaxTables);
  check_range("engram_sub_dim", g.engram_sub_dim, least,
              G::kMaxWidth / std::max<std::size_t>(g.engram_tables, 1));
  check_range("engram_taps", g.engram_taps, least, G::kMaxTaps);
  check_range("engram_dilation", g.engram_dilation, least, G::kMaxOrder);
  check_range("seed_heads", g.seed_heads, 0, UINT32_MAX);
  if (!g.orders.empty() && g.engram_tables % g.orders.size() != 0)
    fail("engram_tables is {}; expected a multiple of n_orders, {}", g.engram_tables,
         g.orders.size());
}

// Bytes of `width` int8 values, with a float scale for each 32.
std::size_t cached_bytes(std::size_t width) { return width + 4 * (width / 32); }

}  // namespace

void Geometry::validate() const {
  check_range("generation", generation, 2, 3);
  check_range("vocab", vocab, 1, kMaxVocab);
  check_range("out_vocab", out_vocab, 0, vocab);
  check_range("d", d, 1, kMaxWidth);
  check_range("layers", layers, 1, kMaxLayers);
  check_range("lanes", lanes, 1, kMaxLanes);
  if (hada_n != std::bit_ceil(d))
    fail("hada_n is {}; expected {}, the least power of two that holds d", hada_n,
         std::bit_ceil(d));
  check_attention(*this);
  check_windows(*this);
  check_engram(*this);
}

std::size_t Geometry::kron_rows() const { return std::size_t{1} << (std::countr_zero(hada_n) / 2); }

std::size_t Geometry::budget_window() const {
  constexpr std::uint64_t kBudget = 12'058'624;
  constexpr std::size_t kLeastWindow = 160;
  const std::uint64_t per_layer = cached_bytes(kv_heads * qk_dim) + cached_bytes(kv_heads * v_dim);

  // The cost of one position, in the parts that grow with the window and those that do not.
  std::uint64_t growing = layers * per_layer + sites.size() * cached_bytes(d);
  std::uint64_t available = kBudget;
  if (sliding_window != 0) {
    const std::size_t span = std::min(sliding_window, max_seq_len);
    const std::uint64_t filled = growing * span;
    // Like upstream, this counts a global layer past the last one too.
    growing = static_cast<std::size_t>(std::popcount(global_mask)) * per_layer;
    if (growing == 0) return filled <= kBudget ? max_seq_len : std::max(kLeastWindow, span);
    available += growing * span;
    available -= std::min(filled, available);
  }
  const auto fitting = std::min<std::uint64_t>(available / growing / 32 * 32, max_seq_len);
  return std::max(kLeastWindow, static_cast<std::size_t>(fitting));
}

}  // namespace needle
