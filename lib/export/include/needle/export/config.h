// A checkpoint's config, with upstream's defaults for what it leaves out.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "needle/formats/geometry.h"
#include "needle/formats/json.h"

namespace needle {

struct Config {
  // Already validated. Its kv_window is the config's own; Source::geometry() caps it.
  Geometry geometry;

  // For each site of the geometry, the number S in the checkpoint's name for it, engrams_S. A site
  // past the last layer never runs, and is left out.
  std::vector<std::size_t> site_numbers;

  std::vector<std::size_t> ladder_order;  // as given, so perhaps empty or invalid
  bool split_permutations = false;
  std::string weight_bits;  // a bits map, or empty
  std::vector<std::string> warnings;
};

Config read_config(const Json& json, std::size_t generation);

// The order in which layers are kept as fewer are wanted, from the last to go to the first.
std::vector<std::size_t> ladder_of(const Config& config);

// Generation 3 is trained so that nested subsets of its layers also work. These are the
// `count` layers to keep, ascending.
std::vector<std::size_t> layers_to_keep(const Config& config, std::size_t count);

// The config of just those layers, renumbered from 0.
Config with_layers(Config config, const std::vector<std::size_t>& kept);

}  // namespace needle
