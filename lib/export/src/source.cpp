#include "needle/export/source.h"

#include <algorithm>
#include <numeric>

#include "needle/export/config.h"
#include "needle/formats/archive.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/sentencepiece.h"
#include "needle/kernels/numpy_random.h"
#include "needle/text/tokenizer.h"
#include "values.h"

namespace needle {
namespace {

using Scope = TensorSpec::Scope;

// The pieces point into `content`, or into `archive` if the content is one.
SentencePieceModel read_tokenizer(const Blob& content, std::optional<Archive>& archive) {
  const FileKind kind = expect_kind(content.bytes, {FileKind::sentencepiece, FileKind::archive},
                                    "a SentencePiece model, or an archive with a tokenizer");
  if (kind == FileKind::sentencepiece) return parse_sentencepiece(content.bytes);
  const std::optional<Blob> blob = archive.emplace(Archive::parse(content)).tokenizer();
  if (!blob) fail("is an archive without a tokenizer; expected one with, or a SentencePiece model");
  return {parse_tokenizer_blob(blob->bytes)};
}

// With `split`, each half is permuted separately. That is for models trained to run at half their
// width as well.
std::vector<float> mlp_permutation(std::uint32_t seed, std::size_t size, bool split) {
  constexpr std::uint32_t kSecondHalfSeed = 977;
  const std::size_t first = split ? size / 2 : size;
  std::vector<float> order;
  for (const std::uint32_t index : kernels::numpy_permutation(seed, first))
    order.push_back(static_cast<float>(index));
  for (const std::uint32_t index : kernels::numpy_permutation(seed + kSecondHalfSeed, size - first))
    order.push_back(static_cast<float>(first + index));
  return order;
}

}  // namespace

Source::Source(Checkpoint checkpoint)
    : checkpoint_(std::move(checkpoint)),
      config_(checkpoint_.config),
      layers_(config_.geometry.layers),
      heads_(checkpoint_.heads),
      warnings_(checkpoint_.warnings) {
  std::iota(layers_.begin(), layers_.end(), 0);
}

void Source::set_tokenizer(const std::filesystem::path& path) {
  set_tokenizer(input_name(path), map_file(path));
}

void Source::set_tokenizer(const std::string& name, const Blob& content) {
  within(name, [&] {
    std::optional<Archive> archive;
    auto [vocabulary, departures] = read_tokenizer(content, archive);
    const std::size_t pieces = vocabulary.pieces.size();
    const std::size_t vocab = config_.geometry.vocab;
    const bool second = checkpoint_.generation() == 2;
    if (second ? pieces != vocab : pieces > vocab)
      fail("the tokenizer has {} pieces; expected {}{}, the vocab_size of {}", pieces,
           second ? "" : "at most ", vocab, checkpoint_.name);
    if (second && !vocabulary.dummy_prefix) {
      vocabulary.dummy_prefix = true;
      departures.emplace_back("add_dummy_prefix is off, and generation 2 always has it on");
    }

    Bytes blob = make_tokenizer_blob(vocabulary);
    needle::expect_unchanged(content);
    const Tokenizer loads(Blob{blob, nullptr});
    tokenizer_ = std::move(blob);
    tokenizer_name_ = name;
    for (const std::string& text : departures)
      warnings_.push_back(fmt::format("{}: {}", name, text));
  });
}

void Source::set_adapter(Adapter adapter) {
  for (const auto& [path, factors] : adapter.kernels) {
    const NdArray* kernel = checkpoint_.file.find(path);
    if (kernel == nullptr)
      fail("{}: adapts {}, which {} does not have; expected an adapter for that model",
           adapter.name, path, checkpoint_.name);
    if (kernel->shape() != factors.product_shape())
      fail("{}: {} has shape {} (A {}, B {}), and {} in {}; expected an adapter for that model",
           adapter.name, path, to_string(factors.product_shape()), to_string(factors.a.shape()),
           to_string(factors.b.shape()), to_string(kernel->shape()), checkpoint_.name);
  }
  const auto is_confidence = [](const Head& head) { return head.kind == HeadKind::confidence; };
  if (checkpoint_.generation() == 3 && std::erase_if(heads_, is_confidence) > 0)
    warnings_.emplace_back("left out the confidence head, which was not tuned with the adapter");
  adapter_ = std::move(adapter);
}

void Source::keep_layers(std::size_t count) {
  layers_ = within(checkpoint_.name, [&] { return layers_to_keep(checkpoint_.config, count); });
  config_ = with_layers(checkpoint_.config, layers_);
}

void Source::expect_unchanged() const {
  needle::expect_unchanged(checkpoint_.file.content);
  if (adapter_) needle::expect_unchanged(adapter_->file.content);
}

Geometry Source::geometry() const {
  Geometry geometry = config_.geometry;
  const std::size_t budget = geometry.budget_window();
  if (geometry.kv_window == 0 || geometry.kv_window > budget) geometry.kv_window = budget;
  return geometry;
}

std::vector<Tensor> Source::tensors() const {
  std::vector<Tensor> tensors;
  for (TensorSpec& spec : tensor_layout(config_.geometry, heads_, !tokenizer_.empty()))
    tensors.push_back({std::move(spec)});
  if (!tokenizer_.empty()) tensors.back().bytes = tokenizer_;
  return tensors;
}

NdArray Source::values(const TensorSpec& spec) const {
  const std::string path = path_of(spec);
  const NdArray* stored = checkpoint_.file.find(path);
  if (stored == nullptr) return computed(spec);

  const auto own_part = [&](const NdArray& whole) {
    return spec.scope == Scope::layer ? whole[layers_[spec.index]] : whole;
  };
  NdArray array = own_part(*stored);
  if (const Adapter::Factors* factors = factors_of(path))
    array = merge_factors(array, {own_part(factors->a), own_part(factors->b)}, adapter_->scale);

  if (const std::optional<std::size_t> axis = axis_to_cut(spec)) {
    std::vector<std::size_t> rows = layers_;
    if (spec.scope == Scope::head) {  // row 0 is for the embedding
      for (std::size_t& row : rows) ++row;
      rows.insert(rows.begin(), 0);
    }
    array = array.take(*axis, rows);
  }
  return spec.transposed ? array.transposed() : array;
}

bool Source::is_copied(const TensorSpec& spec) const {
  return factors_of(path_of(spec)) != nullptr || axis_to_cut(spec);
}

void Source::refuse(const TensorSpec& spec, Range range) const {
  const std::string path = path_of(spec);
  within(checkpoint_.name, [&] { check_values(path, checkpoint_.file.arrays.at(path), range); });
  if (factors_of(path) != nullptr)
    within(adapter_->name,
           [&] { check_values("once merged, " + spec.name(), values(spec), range); });
  fail("{}: {} has a group of weights whose length overflows f16; expected at most 65504",
       checkpoint_.name, path);
}

std::string Source::path_of(const TensorSpec& spec) const {
  if (spec.scope != Scope::site) return spec.checkpoint_path();
  TensorSpec original = spec;
  original.index = config_.site_numbers[spec.index];
  return original.checkpoint_path();
}

const Adapter::Factors* Source::factors_of(const std::string& path) const {
  if (!adapter_) return nullptr;
  const auto found = adapter_->kernels.find(path);
  return found == adapter_->kernels.end() ? nullptr : &found->second;
}

// When layers are dropped, the axis along which this tensor has an entry for each layer, if any.
std::optional<std::size_t> Source::axis_to_cut(const TensorSpec& spec) const {
  if (layers_.size() == checkpoint_.config.geometry.layers) return std::nullopt;
  if (spec.role >= Role::mhc_a_pre && spec.role <= Role::mhc_phi_res) return 0;
  if (spec.role == Role::head_probes || spec.role == Role::head_gain) return 0;
  if (spec.role == Role::head_row_bias) return 1;
  return std::nullopt;
}

// Makes a tensor that checkpoints never hold, or the default for an optional one.
NdArray Source::computed(const TensorSpec& spec) const {
  std::vector<float> values(element_count(spec.shape));
  if (spec.role == Role::hada_p1 || spec.role == Role::hada_p2)
    values = mlp_permutation(spec.role == Role::hada_p1 ? 11 : 13, values.size(),
                             config_.split_permutations);
  if (spec.role == Role::head_manifest)
    std::ranges::transform(heads_, values.begin(),
                           [](const Head& head) { return static_cast<float>(head.code()); });
  if (spec.role == Role::head_calibration) values = {0.9F, 0, 0.6F};
  return NdArray::of_floats(spec.shape, std::move(values));
}

}  // namespace needle
