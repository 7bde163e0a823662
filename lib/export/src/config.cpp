#include "needle/export/config.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "needle/formats/error.h"
#include "needle/formats/shape.h"

namespace needle {
namespace {

using List = std::vector<std::size_t>;

std::size_t to_count(const Json& value) {
  const std::int64_t number = value.as_integer();
  if (number < 0 || number > UINT32_MAX) fail("found {}; expected 0 to {}", number, UINT32_MAX);
  return static_cast<std::size_t>(number);
}

class ConfigReader {
 public:
  explicit ConfigReader(const Json& config) : config_(config) {}

  // Returns convert(value), or `fallback` if the key is absent or null.
  template <typename T, typename Convert>
  T get(std::string_view key, T fallback, const Convert& convert) const {
    const Json* value = config_.given(key);
    if (value == nullptr) return fallback;
    return within(key, [&]() -> T { return convert(*value); });
  }

  std::size_t count(std::string_view key, std::size_t fallback = 0) const {
    return get(key, fallback, to_count);
  }

  // Here 0 also means "not set".
  std::size_t count_or(std::string_view key, std::size_t fallback) const {
    return count(key) != 0 ? count(key) : fallback;
  }

  List list(std::string_view key, List fallback = {}) const {
    return get(key, std::move(fallback), [](const Json& value) {
      List items;
      for (const Json& item : value.as_array()) items.push_back(to_count(item));
      return items;
    });
  }

 private:
  const Json& config_;
};

void read_attention(const ConfigReader& fields, Geometry& g) {
  const bool third = g.generation == 3;
  g.heads = fields.count("num_heads", third ? 12 : 8);
  check_range("num_heads", g.heads, 1, Geometry::kMaxHeads);
  g.kv_heads = fields.count("num_kv_heads", third ? 2 : 4);
  g.qk_dim = g.v_dim = fields.count_or("attn_dim", g.d) / g.heads;
  g.max_seq_len = fields.count("max_seq_len", third ? 4096 : 2048);
  g.kv_window = fields.count("kv_window");
  g.kv_bits = fields.count_or("kv_bits", 8);
  g.rope_theta = fields.get(
      "rope_theta", 1e5F, [](const Json& value) { return static_cast<float>(value.as_double()); });
  if (!third) return;

  g.qk_dim = fields.count_or("qk_head_dim", g.qk_dim);
  g.v_dim = fields.count_or("v_head_dim", g.v_dim);
  g.qkv_taps = fields.count("qkv_conv_taps");
  g.sliding_window = fields.count("sliding_window");
  check_range("num_layers", g.layers, 1, Geometry::kMaxGlobalLayers);
  for (const std::size_t layer : fields.list("global_layers")) {
    check_range("a layer in global_layers", layer, 0, Geometry::kMaxGlobalLayers - 1);
    g.global_mask |= std::uint64_t{1} << layer;
  }
}

void read_engram(const ConfigReader& fields, Config& config) {
  constexpr std::size_t kUsualSubDim = 128;
  Geometry& g = config.geometry;
  const bool third = g.generation == 3;
  g.orders = fields.list("engram_orders", {2, 3});
  g.engram_slots = fields.count("engram_slots", third ? 18432 : 8192);
  g.engram_taps = 4;
  g.seed_heads = third ? fields.count("engram_seed_heads") : 0;
  if (!g.orders.empty()) {
    const std::size_t usual = std::max<std::size_t>(1, g.d / (kUsualSubDim * g.orders.size()));
    g.engram_tables = g.orders.size() * fields.count_or("engram_heads", usual);
    g.engram_sub_dim = g.d / g.engram_tables;
    g.engram_dilation = std::ranges::max(g.orders);
  }

  const List layers = fields.list("engram_layers", third ? List{3, 7, 11, 15, 19} : List{2, 15});
  check_range("the length of engram_layers", layers.size(), 0, g.max_sites());
  for (std::size_t site = 0; site < layers.size(); ++site) {
    if (layers[site] < g.layers) {
      g.sites.push_back(layers[site]);
      config.site_numbers.push_back(site);
    } else {
      config.warnings.push_back(
          fmt::format("left out engrams_{}: it is on layer {}, past the last", site, layers[site]));
    }
  }
}

// The first and the last layer, then repeatedly the middle of the widest gap, leftmost on a tie.
List bisect(std::size_t layers) {
  if (layers == 1) return {0};
  List order{0, layers - 1};
  List kept = order;
  while (kept.size() < layers) {
    std::size_t widest = 1;
    for (std::size_t i = 2; i < kept.size(); ++i)
      if (kept[i] - kept[i - 1] > kept[widest] - kept[widest - 1]) widest = i;
    order.push_back((kept[widest - 1] + kept[widest]) / 2);
    kept.insert(kept.begin() + static_cast<std::ptrdiff_t>(widest), order.back());
  }
  return order;
}

}  // namespace

Config read_config(const Json& json, std::size_t generation) {
  // The config is still a string if it came from a pickle, or if it is not valid JSON.
  if (json.is_string()) return read_config(Json::parse(json.as_string()).as_object(), generation);
  if (!json.is_object()) fail("found {}; expected an object", json.type_name());

  const ConfigReader fields(json);
  const bool third = generation == 3;
  Config config;
  Geometry& g = config.geometry;
  g.generation = generation;
  g.vocab = fields.count("vocab_size", third ? 16384 : 8192);
  g.out_vocab = third ? fields.count("out_vocab") : 0;
  g.d = fields.count("d_model", third ? 768 : 512);
  g.hada_n = std::bit_ceil(g.d);
  g.layers = fields.count("num_layers", third ? 20 : 12);
  g.lanes = fields.count("mhc_lanes", 4);
  read_attention(fields, g);
  read_engram(fields, config);
  g.validate();

  config.ladder_order = fields.list("ladder_order");
  config.split_permutations = !fields.list("ladder_widths").empty();
  config.weight_bits = fields.get("weight_bits", std::string(), [](const Json& value) {
    return value.is_number() ? value.number_spelling() : value.as_string();
  });
  return config;
}

List ladder_of(const Config& config) {
  return config.ladder_order.empty() ? bisect(config.geometry.layers) : config.ladder_order;
}

List layers_to_keep(const Config& config, std::size_t count) {
  const std::size_t layers = config.geometry.layers;
  if (config.geometry.generation != 3)
    fail("is generation 2, which needs all its layers; expected generation 3 to keep fewer");
  check_range("the number of layers to keep", count, std::min<std::size_t>(2, layers), layers);
  List all(layers);
  std::iota(all.begin(), all.end(), 0);
  if (count == layers) return all;

  List kept = ladder_of(config);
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

  config.ladder_order.clear();
  for (const std::size_t layer : ladder_of(whole))
    if (const auto found = std::ranges::find(kept, layer); found != kept.end())
      config.ladder_order.push_back(static_cast<std::size_t>(found - kept.begin()));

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
