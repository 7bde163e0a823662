#include "weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "needle/kernels/buffer.h"
#include "needle/kernels/processors.h"
#include "needle/model/architecture.h"

namespace needle::model {
namespace {

// Huge pages take less time to clear and to read.
std::shared_ptr<std::uint8_t> allocate_in_huge_pages(std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::align_val_t alignment{bytes >= kHugePage ? kHugePage : kernels::kCacheLine};
  std::shared_ptr<std::uint8_t> memory(
      static_cast<std::uint8_t*>(::operator new(bytes, alignment)),
      [=](std::uint8_t* held) { ::operator delete(held, alignment); });
  kernels::prefer_huge_pages(memory.get(), bytes / kHugePage * kHugePage);
  return memory;
}

class Loader {
 public:
  Loader(const Archive& archive, const Arithmetic& arithmetic, FileUse file_use, Weights& weights)
      : archive_(archive),
        g_(archive.geometry()),
        arithmetic_(arithmetic),
        file_use_(file_use),
        weights_(weights) {}

  void load() {
    weights_.embedding = matrix(Role::embedding);
    weights_.phi_pre = matrix(Role::mhc_phi_pre);
    weights_.phi_post = matrix(Role::mhc_phi_post);
    weights_.phi_res = matrix(Role::mhc_phi_res);
    if (g_.generation == 3) load_permutations();
    for (std::size_t l = 0; l < g_.layers; ++l) weights_.layers.push_back(layer(l));
    load_mixing();
    for (std::size_t s = 0; s < g_.sites.size(); ++s)
      weights_.engrams.push_back(
          {lasting_reader(Role::engram_tables, s), matrix(Role::engram_key_proj, s),
           matrix(Role::engram_value_proj, s), floats(Role::engram_taps, s)});
    weights_.final_norm = gain(Role::final_norm);
    for (const Head& each : archive_.heads()) weights_.heads.push_back(head(each));
    if (!arithmetic_.exact) repack();
    archive_.release_pages(archive_.bytes());
  }

 private:
  TensorReader reader(Role role, std::size_t index = 0) const {
    return {archive_, archive_.tensor(role, index), *arithmetic_.kernels};
  }

  // One that is kept, and read while the model runs.
  TensorReader lasting_reader(Role role, std::size_t index) {
    TensorReader source = reader(role, index);
    if (file_use_ == FileUse::while_loading) {
      source.read_from(copy(role, index));
      archive_.release_pages(source.tensor().bytes);
    } else {
      archive_.expect_scattered_reads(source.tensor().bytes);
    }
    return source;
  }

  Matrix matrix(Role role, std::size_t index = 0) {
    const TensorReader source = reader(role, index);
    if (arithmetic_.exact) return Matrix(source);
    const Tensor& tensor = source.tensor();
    if (weights_.group == 0) weights_.group = tensor.group;
    if (tensor.group != weights_.group)
      fail("{} has groups of {}, and the embedding of {}; only --exact runs mixed group sizes",
           tensor.name(), tensor.group, weights_.group);
    std::optional<kernels::IntegerLevels>& levels = levels_by_width_.at(tensor.bits);
    if (!levels)
      levels = kernels::fit_levels(source.packed().levels, arithmetic_.kernels->level_limit);
    return {source, *levels, *arithmetic_.kernels};
  }

  // Lays the matrices end to end in the order of their use, so that a step reads one stream.
  void repack() {
    std::vector matrices{&weights_.phi_pre, &weights_.phi_post, &weights_.phi_res};
    for (EngramWeights& w : weights_.engrams)
      matrices.insert(matrices.end(), {&w.key_proj, &w.value_proj});
    for (LayerWeights& w : weights_.layers)
      matrices.insert(matrices.end(), {&w.q_proj, &w.k_proj, &w.v_proj, &w.gate_proj, &w.out_proj});
    matrices.push_back(&weights_.embedding);

    std::size_t bytes = 0;
    for (Matrix* each : matrices) bytes += each->packed()->bytes();
    weights_.tiles = allocate_in_huge_pages(bytes);
    std::uint8_t* next = weights_.tiles.get();
    for (Matrix* each : matrices) {
      kernels::prefault(next, each->packed()->bytes());
      each->packed()->repack(next);
      next += each->packed()->bytes();
      archive_.release_pages(each->source().tensor().bytes);
    }
  }

  // Hundreds of short vectors are cut from a few large buffers, each on a cache line.
  float* allocate(std::size_t count) {
    constexpr std::size_t kBufferFloats = std::size_t{1} << 15;
    count = kernels::round_up(count, kernels::kCacheLine / sizeof(float));
    if (count > free_.size()) {
      free_ = weights_.floats.emplace_back(std::max(count, kBufferFloats));
      kernels::prefault(free_.data(), free_.size_bytes());
    }
    float* taken = free_.data();
    free_ = free_.subspan(count);
    return taken;
  }

  const std::uint8_t* copy(Role role, std::size_t index) {
    const ByteSpan bytes = archive_.tensor(role, index).bytes;
    void* place = allocate(kernels::divide_up(bytes.size(), sizeof(float)));
    return static_cast<const std::uint8_t*>(std::memcpy(place, bytes.data(), bytes.size()));
  }

  float* floats(Role role, std::size_t index = 0) {
    const TensorReader source = reader(role, index);
    float* values = allocate((source.rows() - 1) * source.cols() + source.padded_cols());
    for (std::size_t row = 0; row < source.rows(); ++row)
      source.read(row, values + row * source.cols());
    return values;
  }

  const float* gain(Role role, std::size_t index = 0, float factor = 1) {
    const std::span values(floats(role, index), archive_.tensor(role, index).shape.back());
    for (float& value : values) value = (1 + value) * factor;
    return values.data();
  }

  LayerWeights layer(std::size_t l) {
    const auto taps = [&](Role role) { return g_.qkv_taps > 0 ? floats(role, l) : nullptr; };
    const float attn_gate = reader(Role::attn_gate, l).read_all().front();
    return {.norm_in = gain(Role::norm_in, l),
            .q_proj = matrix(Role::q_proj, l),
            .k_proj = matrix(Role::k_proj, l),
            .v_proj = matrix(Role::v_proj, l),
            .gate_proj = matrix(Role::gate_proj, l),
            .out_proj = matrix(Role::out_proj, l),
            .q_taps = taps(Role::q_taps),
            .k_taps = taps(Role::k_taps),
            .v_taps = taps(Role::v_taps),
            .q_norm = gain(Role::q_norm, l),
            .k_norm = gain(Role::k_norm, l),
            .post_norm = gain(Role::post_norm, l, 1 / (1 + std::exp(-attn_gate))),
            .pre_hada = gain(Role::pre_hada, l),
            .mlp = mlp(l)};
  }

  kernels::MlpWeights mlp(std::size_t l) {
    const auto stored = [&](Role role) { return copy(role, l); };
    static_assert(kConditionRank == kernels::MlpWeights::kConditionRank);
    kernels::MlpWeights mlp{.is_f16 = archive_.weights() == Archive::Weights::packed,
                            .d = g_.d,
                            .n = g_.hada_n,
                            .d1 = stored(Role::d1),
                            .d2 = stored(Role::d2),
                            .d3 = stored(Role::d3)};
    if (g_.generation == 2) return mlp;
    mlp.kron_rows = g_.kron_rows();
    mlp.kron_cols = g_.kron_cols();
    mlp.b2 = stored(Role::b2);
    mlp.d4 = stored(Role::d4);
    constexpr Role kFactors[3][2] = {
        {Role::w1a, Role::w1b}, {Role::w2a, Role::w2b}, {Role::w3a, Role::w3b}};
    for (std::size_t stage = 0; stage < 3; ++stage) {
      mlp.left[stage] = stored(kFactors[stage][0]);
      mlp.right[stage] = stored(kFactors[stage][1]);
    }
    mlp.cond_v = stored(Role::cond_v);
    mlp.cond_u = stored(Role::cond_u);
    for (std::size_t i = 0; i < 2; ++i) mlp.permutations[i] = weights_.permutations[i].data();
    return mlp;
  }

  void load_permutations() {
    for (std::size_t i = 0; i < 2; ++i)
      for (const float index : reader(i == 0 ? Role::hada_p1 : Role::hada_p2).read_all())
        weights_.permutations[i].push_back(static_cast<std::uint32_t>(index));
  }

  void load_mixing() {
    static_assert(Geometry::kMaxLanes <= kernels::kMostLanes);
    const std::size_t n = g_.lanes;
    struct Kind {
      std::vector<float> scales;  // [L]
      std::vector<float> biases;  // [L, count]
      std::size_t count;
      LaneOffsets offsets;
    };
    const auto all = [&](Role role) { return reader(role).read_all(); };
    const Kind kinds[] = {{all(Role::mhc_a_pre), all(Role::mhc_b_pre), n, kPreOffsets},
                          {all(Role::mhc_a_post), all(Role::mhc_b_post), n, kPostOffsets},
                          {all(Role::mhc_a_res), all(Role::mhc_b_res), n * n, {}}};
    for (std::size_t l = 0; l < g_.layers; ++l) {
      float* scale = allocate(2 * n + n * n);
      float* bias = allocate(2 * n + n * n);
      weights_.layers[l].mixing_scale = scale;
      weights_.layers[l].mixing_bias = bias;
      for (const Kind& kind : kinds) {
        for (std::size_t i = 0; i < kind.count; ++i) {
          *scale++ = kind.scales[l];
          *bias++ = kind.biases[l * kind.count + i] +
                    (i == l % n ? kind.offsets.own_lane : kind.offsets.other_lanes);
        }
      }
    }
  }

  HeadWeights head(const Head& head) {
    const auto if_generation_3 = [&](Role role) {
      return g_.generation == 3 ? floats(role, head.code()) : nullptr;
    };
    return {.head = head,
            .probes = floats(Role::head_probes, head.code()),
            .gain = if_generation_3(Role::head_gain),
            .query = if_generation_3(Role::head_query),
            .row_bias = if_generation_3(Role::head_row_bias),
            .proj = lasting_reader(Role::head_proj, head.code()),
            .bias = floats(Role::head_bias, head.code())};
  }

  const Archive& archive_;
  const Geometry& g_;
  const Arithmetic& arithmetic_;
  FileUse file_use_;
  Weights& weights_;
  std::span<float> free_;
  std::array<std::optional<kernels::IntegerLevels>, kernels::kTernary + 1> levels_by_width_;
};

}  // namespace

Weights::Weights(const Archive& archive, const Arithmetic& arithmetic, FileUse file_use) {
  Loader(archive, arithmetic, file_use, *this).load();
}

}  // namespace needle::model
