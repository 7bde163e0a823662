#include "needle/export/source.h"

#include <algorithm>
#include <numeric>

#include "encode.h"
#include "needle/export/archive_values.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/sentencepiece.h"
#include "needle/kernels/cq.h"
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

std::vector<std::size_t> first_numbers(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Config config_of(const Archive& archive) {
  Config config{archive.geometry(), first_numbers(archive.geometry().sites.size())};
  if (const Json* ladder = archive.trailer().origin.find("ladder_order"))
    within("its ladder_order", [&] {
      for (const Json& layer : ladder->as_array())
        config.ladder_order.push_back(saturated_size(layer.as_integer()));
    });
  return config;
}

}  // namespace

Source::Source(Checkpoint checkpoint)
    : name_(checkpoint.name),
      whole_(checkpoint.config),
      config_(whole_),
      layers_(first_numbers(whole_.geometry.layers)),
      heads_(checkpoint.heads),
      warnings_(checkpoint.warnings) {
  checkpoint_ = std::move(checkpoint);
}

Source::Source(Archive archive, std::string name)
    : name_(std::move(name)),
      whole_(within(name_, [&] { return config_of(archive); })),
      config_(whole_),
      layers_(first_numbers(whole_.geometry.layers)),
      heads_(archive.heads().begin(), archive.heads().end()),
      tokenizer_name_(name_) {
  within(name_, [&] { archive.expect_intact(); });
  if (const std::optional<Blob> blob = archive.tokenizer())
    tokenizer_.assign(blob->bytes.begin(), blob->bytes.end());
  archive_ = std::move(archive);
}

// Further training would have moved the small tensors, which an archive keeps as f16, and a merged
// adapter the attention's matrices. Another quantiser may round a few of their weights differently.
bool Source::use_original(Checkpoint checkpoint) {
  const Source original(checkpoint);
  Geometry geometry = original.geometry();
  geometry.kv_window = whole_.geometry.kv_window;
  const auto is_same = [&](const Tensor& tensor) {
    const bool is_sampled = is_adapted(tensor) && tensor.index % 4 == 0;
    if (tensor.scope != Scope::layer || (tensor.dtype != Dtype::f16 && !is_sampled)) return true;
    Bytes bytes(tensor.bytes.size());
    encode_tensor(original.values(tensor), tensor, archive_.value().codebooks(), bytes.data());
    const std::size_t different =
        std::transform_reduce(bytes.begin(), bytes.end(), tensor.bytes.begin(), std::size_t{0},
                              std::plus(), std::not_equal_to());
    return different <= (is_sampled ? bytes.size() / 50 : 0);
  };
  if (geometry != whole_.geometry || checkpoint.config.site_numbers != whole_.site_numbers ||
      is_tuned() || !std::ranges::all_of(archive_.value().tensors(), is_same))
    return false;
  config_.ladder_order = whole_.ladder_order = checkpoint.config.ladder_order;
  checkpoint_ = std::move(checkpoint);
  return true;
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
    const bool second = config_.geometry.generation == 2;
    if (second ? pieces != vocab : pieces > vocab)
      fail("the tokenizer has {} pieces; expected {}{}, the vocab_size of {}", pieces,
           second ? "" : "at most ", vocab, name_);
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
    const std::optional<Shape> shape = adaptable_shape(path);
    if (!shape && archive_)
      fail("{}: adapts {}; into an archive, only the attention's matrices can be merged",
           adapter.name, path);
    if (!shape)
      fail("{}: adapts {}, which {} does not have; expected an adapter for that model",
           adapter.name, path, name_);
    const Shape product = factors.product_shape();
    if (product == shape) continue;
    if (config_.geometry.generation == 3 && product.front() == adapter.layers &&
        std::ranges::equal(std::span(product).subspan(1),
                           std::span(*shape).subspan(shape->empty() ? 0 : 1)))
      refuse_depth(adapter.name, adapter.layers, layers_.size());
    fail("{}: {} has shape {} (A {}, B {}), and {} in {}; expected an adapter for that model",
         adapter.name, path, to_string(product), to_string(factors.a.shape()),
         to_string(factors.b.shape()), to_string(*shape), name_);
  }
  expect_base_of(adapter);
  if (archive_ && archive_->trailer().settings.find("min_confidence") != nullptr &&
      adapter.carried.settings.find("min_confidence") == nullptr)
    warnings_.push_back(name_ +
                        ": its min_confidence is dropped, as a tuned model's confidence differs");
  mute_confidence_head();
  adapter_ = std::move(adapter);
}

// Only as far as both record their origins.
void Source::expect_base_of(const Adapter& adapter) const {
  const Json* wanted = adapter.carried.origin.find("checkpoint");
  const Json origin = archive_ ? archive_->trailer().origin : Json::Object();
  if (const Json* merged = origin.find("adapter");
      merged != nullptr && merged->dump() == Json(to_hex(digest_of(adapter.file.content))).dump())
    fail("{}: is merged into {} already", adapter.name, name_);
  if (wanted == nullptr || (!checkpoint_ && origin.find("checkpoint") == nullptr)) return;
  const Json own =
      checkpoint_ ? Json(to_hex(digest_of(checkpoint_->file.content))) : origin.at("checkpoint");
  if (own.dump() != wanted->dump())
    fail(
        "{}: was tuned from the checkpoint with digest {}, and that of {} has {}; expected an "
        "adapter for that model",
        adapter.name, wanted->dump(), name_, own.dump());
}

void Source::mute_confidence_head() {
  const auto head = std::ranges::find(heads_, HeadKind::confidence, &Head::kind);
  if (config_.geometry.generation == 3 && head != heads_.end()) muted_head_ = head->code();
}

void Source::drop_muted_head() {
  if (std::erase_if(heads_, [&](const Head& head) { return head.code() == muted_head_; }) > 0)
    warnings_.emplace_back("left out the confidence head, which was not tuned with the adapter");
}

bool Source::is_muted(const TensorSpec& spec) const {
  return (spec.role == Role::head_proj || spec.role == Role::head_bias) &&
         spec.index == muted_head_;
}

bool Source::is_tuned() const {
  if (adapter_ || !archive_) return adapter_.has_value();
  const Json& origin = archive_->trailer().origin;
  return origin.find("adapter") != nullptr || origin.find("data") != nullptr;
}

void Source::keep_layers(std::size_t count) {
  std::vector<std::size_t> kept = within(name_, [&] { return layers_to_keep(whole_, count); });
  if (is_tuned() && count != layers_.size())
    refuse_depth(adapter_ ? adapter_->name : name_, layers_.size(), count);
  layers_ = std::move(kept);
  config_ = with_layers(whole_, layers_);
}

void Source::refuse_depth(const std::string& tuned, std::size_t depth, std::size_t wanted) const {
  if (depth < wanted)
    fail("{}: was tuned with {} layers, and {} has {}; keep as many, with --layers {}", tuned,
         depth, name_, wanted, depth);
  fail(
      "{0}: was tuned with {1} layers, and cutting it to {2} would ruin it; cut the untuned model "
      "first, and tune it afterwards, as `needle finetune --layers {2}` does",
      tuned, depth, wanted);
}

void Source::expect_unchanged() const {
  if (checkpoint_) needle::expect_unchanged(checkpoint_->file.content);
  if (archive_) archive_->expect_unchanged();
  if (adapter_) needle::expect_unchanged(adapter_->file.content);
}

Geometry Source::geometry() const {
  Geometry geometry = config_.geometry;
  const std::size_t budget = geometry.budget_window();
  if (archive_ ? geometry.kv_window == whole_.geometry.budget_window()
               : geometry.kv_window == 0 || geometry.kv_window > budget)
    geometry.kv_window = budget;
  return geometry;
}

std::vector<Tensor> Source::tensors() const {
  std::vector<Tensor> tensors;
  for (TensorSpec& spec : tensor_layout(config_.geometry, heads_, !tokenizer_.empty())) {
    Tensor& tensor = tensors.emplace_back(Tensor{std::move(spec)});
    if (!archive_ || tensor.dtype != Dtype::cq) continue;
    tensor.group = archived(tensor).group;
    tensor.bits = archived(tensor).bits;
  }
  if (!tokenizer_.empty()) tensors.back().bytes = tokenizer_;
  return tensors;
}

Trailer Source::trailer() const {
  Trailer trailer = archive_ ? archive_->trailer() : Trailer();
  if (adapter_) {
    trailer.forget_scores();
    trailer.update(adapter_->carried);
  }
  if (config_.geometry.generation == 3) trailer.origin.set("ladder_order", ladder_of(config_));
  return trailer;
}

Trailer Source::digests() const {
  Trailer trailer;
  Json& origin = trailer.origin;
  if (checkpoint_) origin.set("checkpoint", to_hex(digest_of(checkpoint_->file.content)));
  if (archive_ && !archive_->stores_digest()) origin.set("archive", to_hex(archive_->digest()));
  if (adapter_) origin.set("adapter", to_hex(digest_of(adapter_->file.content)));
  return trailer;
}

NdArray Source::values(const TensorSpec& spec) const {
  if (is_muted(spec)) return computed(spec);
  const bool is_layer = spec.scope == Scope::layer;
  const Adapter::Factors* factors = factors_of(spec);
  if (factors != nullptr && is_layer)
    return merged(spec, {factors->a[spec.index], factors->b[spec.index]}, adapter_.value().scale);

  const std::optional<std::size_t> axis = axis_to_cut(spec);
  if (is_from_archive(spec)) {
    // Upstream's permutations are never split in a model that has been cut.
    const bool is_permutation = spec.role == Role::hada_p1 || spec.role == Role::hada_p2;
    if (spec.role == Role::head_manifest ||
        (is_permutation && layers_.size() < whole_.geometry.layers))
      return computed(spec);
    const NdArray array = values_of(archive_.value(), archived(spec));
    return axis ? array.take(*axis, kept_entries(spec, true)) : array;
  }

  const NdArray* stored = checkpoint_.value().file.find(in_base(spec).checkpoint_path());
  if (stored == nullptr) return computed(spec);
  NdArray array = is_layer ? (*stored)[layers_[spec.index]] : *stored;
  if (factors != nullptr) array = merge_factors(array, *factors, adapter_.value().scale);
  if (axis) array = array.take(*axis, kept_entries(spec, false));
  return spec.transposed ? array.transposed() : array;
}

// A checkpoint's kernel and an adapter's factors are [in, out], and an archive's matrix is [out,
// in].
NdArray Source::merged(const TensorSpec& spec, const Adapter::Factors& factors, float scale) const {
  if (!checkpoint_)
    return merge_factors(unrounded(archive_.value(), archived(spec)),
                         {factors.b.transposed(), factors.a.transposed()}, scale);
  const NdArray kernel =
      checkpoint_.value().file.arrays.at(spec.checkpoint_path())[layers_[spec.index]];
  const NdArray sum = merge_factors(kernel, factors, scale);
  return spec.transposed ? sum.transposed() : sum;
}

bool Source::is_copied(const TensorSpec& spec) const {
  return is_muted(spec) || is_from_archive(spec) || factors_of(spec) != nullptr ||
         axis_to_cut(spec);
}

bool Source::has_packed(const Tensor& wanted) const {
  return archive_ && wanted.dtype == Dtype::cq && !is_muted(wanted) &&
         factors_of(wanted) == nullptr && archived(wanted).bits == wanted.bits &&
         archived(wanted).group == wanted.group;
}

// All the rows' codes come first, and then their norms.
void Source::copy_packed(const Tensor& wanted, std::uint8_t* out) const {
  const Tensor& tensor = archived(wanted);
  if (!axis_to_cut(wanted)) {
    std::ranges::copy(tensor.bytes, out);
    return;
  }
  const auto matrix =
      kernels::CqMatrix::view(tensor.bytes.data(), tensor.shape[0], tensor.shape[1], tensor.group,
                              tensor.bits, archive_.value().codebooks());
  const std::vector<std::size_t> rows = kept_entries(wanted, true);
  const std::size_t norm_bytes = matrix.groups() * sizeof(kernels::Half);
  for (const std::size_t row : rows)
    out = std::copy_n(matrix.codes + row * matrix.row_bytes(), matrix.row_bytes(), out);
  for (const std::size_t row : rows)
    out = std::copy_n(matrix.norms + row * norm_bytes, norm_bytes, out);
}

void Source::refuse(const TensorSpec& spec, Range range) const {
  const bool is_archived = is_from_archive(spec);
  const std::string& file = is_archived ? name_ : checkpoint_.value().name;
  const std::string path = is_archived ? in_base(spec).name() : in_base(spec).checkpoint_path();
  within(file, [&] {
    check_values(path,
                 is_archived ? values_of(archive_.value(), archived(spec))
                             : checkpoint_.value().file.arrays.at(path),
                 range);
  });
  if (factors_of(spec) != nullptr)
    within(adapter_.value().name,
           [&] { check_values("once merged, " + spec.name(), values(spec), range); });
  fail("{}: {} has a group of weights whose length overflows f16; expected at most 65504", file,
       path);
}

// With the number that its layer or site has in the base.
TensorSpec Source::in_base(TensorSpec spec) const {
  if (spec.scope == Scope::layer) spec.index = layers_[spec.index];
  if (spec.scope == Scope::site) spec.index = config_.site_numbers[spec.index];
  return spec;
}

const Tensor& Source::archived(const TensorSpec& spec) const {
  return archive_.value().tensor(spec.role, in_base(spec).index);
}

bool Source::is_from_archive(const TensorSpec& spec) const {
  return archive_ &&
         (!checkpoint_ || spec.scope == Scope::head || archived(spec).dtype != Dtype::cq);
}

// That of the kernel which an adapter may have factors for, at this depth.
std::optional<Shape> Source::adaptable_shape(const std::string& path) const {
  for (const Tensor& tensor : tensors()) {
    if (tensor.scope != Scope::layer || tensor.checkpoint_path() != path) continue;
    if (archive_ && !is_adapted(tensor)) return std::nullopt;
    Shape shape = tensor.stored_shape;
    shape.insert(shape.begin(), layers_.size());
    return shape;
  }
  const NdArray* kernel = archive_ ? nullptr : checkpoint_.value().file.find(path);
  return kernel != nullptr ? std::optional(kernel->shape()) : std::nullopt;
}

const Adapter::Factors* Source::factors_of(const TensorSpec& spec) const {
  if (!adapter_) return nullptr;
  const auto found = adapter_->kernels.find(in_base(spec).checkpoint_path());
  return found == adapter_->kernels.end() ? nullptr : &found->second;
}

// When layers are dropped, the axis along which this tensor has entries for each layer, if any.
std::optional<std::size_t> Source::axis_to_cut(const TensorSpec& spec) const {
  if (layers_.size() == whole_.geometry.layers) return std::nullopt;
  if (spec.role >= Role::mhc_a_pre && spec.role <= Role::mhc_phi_res) return 0;
  if (spec.role == Role::head_probes || spec.role == Role::head_gain) return 0;
  if (spec.role == Role::head_row_bias) return 1;
  return std::nullopt;
}

// The places along that axis that stay. An archive's matrix has several rows for each layer.
std::vector<std::size_t> Source::kept_entries(const TensorSpec& spec, bool is_archived) const {
  std::vector<std::size_t> cells = layers_;
  if (spec.scope == Scope::head) {  // cell 0 is for the embedding
    for (std::size_t& cell : cells) ++cell;
    cells.insert(cells.begin(), 0);
  }
  const std::size_t rows =
      is_archived ? spec.shape[axis_to_cut(spec).value_or(0)] / cells.size() : 1;
  std::vector<std::size_t> entries;
  for (const std::size_t cell : cells)
    for (std::size_t row = 0; row < rows; ++row) entries.push_back(cell * rows + row);
  return entries;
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
  constexpr float kSureLogit = 20;
  if (spec.role == Role::head_bias && is_muted(spec)) std::ranges::fill(values, kSureLogit);
  if (spec.role == Role::head_calibration) values = {0.9F, 0, 0.6F};
  return NdArray::of_floats(spec.shape, std::move(values));
}

}  // namespace needle
