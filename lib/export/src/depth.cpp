#include "depth.h"

#include <algorithm>
#include <numeric>

#include "needle/formats/error.h"
#include "needle/formats/shape.h"

namespace needle {
namespace {

using List = std::vector<std::size_t>;

// The order in which layers are kept: the first and the last, then repeatedly the middle of the
// widest gap, leftmost on a tie.
List bisect(std::size_t layers, std::size_t count) {
  List kept{0, layers - 1};
  while (kept.size() < count) {
    std::size_t widest = 1;
    for (std::size_t i = 2; i < kept.size(); ++i)
      if (kept[i] - kept[i - 1] > kept[widest] - kept[widest - 1]) widest = i;
    const std::size_t middle = (kept[widest - 1] + kept[widest]) / 2;
    kept.insert(kept.begin() + static_cast<std::ptrdiff_t>(widest), middle);
  }
  return kept;
}

}  // namespace

List layers_to_keep(const Config& config, std::size_t count) {
  const std::size_t layers = config.geometry.layers;
  if (config.geometry.generation != 3)
    fail("is generation 2, which needs all its layers; expected generation 3 to keep fewer");
  check_range("the number of layers to keep", count, std::min<std::size_t>(2, layers), layers);
  List all(layers);
  std::iota(all.begin(), all.end(), 0);
  if (count == layers) return all;
  if (config.ladder_order.empty()) return bisect(layers, count);

  List kept = config.ladder_order;
  if (!std::ranges::is_permutation(kept, all))
    fail("config: ladder_order is {:.200}; expected each of 0 to {} once", to_string(kept),
         layers - 1);
  kept.resize(count);
  std::ranges::sort(kept);
  return kept;
}

Config with_layers(Config config, const List& kept) {
  config.split_permutations = false;  // as upstream has it, even if all layers are kept
  if (kept.size() == config.geometry.layers) return config;

  const Config whole = config;
  Geometry& g = config.geometry;
  g.layers = kept.size();
  g.global_mask = 0;
  for (std::size_t layer = 0; layer < kept.size(); ++layer)
    if (whole.geometry.in_global_mask(kept[layer])) g.global_mask |= std::uint64_t{1} << layer;

  g.sites.clear();
  config.site_numbers.clear();
  for (std::size_t site = 0; site < whole.site_numbers.size(); ++site) {
    const auto layer = std::ranges::find(kept, whole.geometry.sites[site]);
    if (layer == kept.end()) continue;
    g.sites.push_back(static_cast<std::size_t>(layer - kept.begin()));
    config.site_numbers.push_back(whole.site_numbers[site]);
  }
  return config;
}

}  // namespace needle
