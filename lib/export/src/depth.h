// Generation 3 is trained so that nested subsets of its layers also work.
#pragma once

#include <cstddef>
#include <vector>

#include "needle/export/config.h"

namespace needle {

// The `count` layers to keep, ascending.
std::vector<std::size_t> layers_to_keep(const Config& config, std::size_t count);

// The config of just those layers, renumbered from 0.
Config with_layers(Config config, const std::vector<std::size_t>& kept);

}  // namespace needle
