// What `needle build` reads, through to a build.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "fuzz/target.h"
#include "needle/export/build.h"
#include "needle/export/verify.h"
#include "needle/formats/text/sentencepiece.h"
#include "support/files.h"

namespace needle::fuzz {
namespace {

// A file that holds an adapter is merged into a checkpoint that the seeds' adapters fit.
Source source_of(TensorFile file) {
  if (!file.is_adapter()) return Source(Checkpoint::from_file("input", std::move(file)));
  static const Checkpoint base = Checkpoint::open(test::project_path("test/data/export/gen2.pkl"));
  Source source(base);
  source.set_adapter(Adapter::from_file("input", std::move(file)));
  return source;
}

void run_container(const Blob& input) {
  const TensorFile file = TensorFile::parse(input, "a checkpoint");
  file.metadata.dump();
  verify(build_archive(source_of(file), {.group = 16, .threads = 1}).archive);
  verify(file);
}

Seeds pickle_seeds() {
  return read_data({"export/gen2.pkl", "export/gen2-qat-bits.pkl", "export/gen2-qat-map.pkl",
                    "export/jax-f16.pkl", "export/flax-frozen-bf16-protocol2.pkl",
                    "export/numpy1-protocol5.pkl"});
}

// With each member's checksum set to 0, which stands for none, changes reach the pickle inside.
Seeds zip_seeds() {
  constexpr std::string_view kEntry = "PK\1\2";
  constexpr std::size_t kChecksumOffset = 16;
  Seeds seeds = read_data({"export/gen2-qat-bits.pt", "export/torch-dotted-bf16-views.pt",
                           "export/torch-nested-f16.pt"});
  for (std::string& zip : seeds)
    for (std::size_t at = zip.find(kEntry); at != std::string::npos; at = zip.find(kEntry, at + 1))
      zip.replace(at + kChecksumOffset, 4, 4, '\0');
  return seeds;
}

Seeds safetensors_seeds() {
  const std::string header =
      R"({"__metadata__":{"scale":"2.0"},)"
      R"("lora/embedding/embedding/A":{"dtype":"F16","shape":[288,1],"data_offsets":[0,576]},)"
      R"("lora/embedding/embedding/B":{"dtype":"F32","shape":[1,16],"data_offsets":[576,640]}})";
  Bytes adapter;
  append_value(adapter, std::uint64_t{header.size()});
  Seeds seeds = read_data({"export/gen3.safetensors"});
  seeds.push_back(std::string(text_of(adapter)) + header + std::string(640, '1'));
  return seeds;
}

void run_sentencepiece(const Blob& input) {
  run_tokenizer(Blob::owning(make_tokenizer_blob(parse_sentencepiece(input.bytes).vocabulary)));
}

Seeds sentencepiece_seeds() {
  return read_data({"tokenizers/gen2-288.model", "tokenizers/gen3-288.model"});
}

// Changing an archive's bytes seldom gives another consistent model. Here each byte picks a size,
// and the model is made to fit.
class Sizes {
 public:
  explicit Sizes(ByteSpan bytes) : reader_(bytes) {}

  std::size_t pick(std::size_t least, std::size_t most) {
    return least + reader_.read<std::uint8_t>("a size") % (most - least + 1);
  }

  Geometry geometry() {
    Geometry g{.generation = pick(2, 3), .kv_bits = 8, .vocab = pick(1, 70), .d = pick(1, 80)};
    g.kv_heads = pick(1, 3);
    g.heads = g.kv_heads * pick(1, 7);
    g.layers = pick(1, 3);
    g.qk_dim = g.v_dim = 2 * pick(1, 35);
    g.max_seq_len = 64;
    g.hada_n = std::bit_ceil(g.d);
    g.lanes = pick(1, Geometry::kMaxLanes);
    g.rope_theta = 1e4F;
    if (pick(0, 1) == 1) add_engram(g);
    if (g.generation == 3) {
      g.out_vocab = pick(0, g.vocab);
      g.v_dim = pick(1, 70);
      g.qkv_taps = pick(0, Geometry::kMaxTaps);
      g.sliding_window = pick(0, 5);
      g.global_mask = pick(0, 7);
    }
    g.validate();
    return g;
  }

  std::vector<Head> heads(std::size_t generation) {
    std::vector<Head> heads;
    for (const HeadKind kind : head_kinds(generation)) {
      if (pick(0, 1) == 0) continue;
      const bool third = generation == 3;
      heads.push_back({kind, pick(1, 5), third ? pick(1, 5) : 0, pick(1, 9), third});
      heads.back().validate(generation);
    }
    return heads;
  }

 private:
  void add_engram(Geometry& g) {
    g.orders.resize(pick(1, Geometry::kMaxOrders));
    for (std::size_t& order : g.orders) order = pick(1, 8);
    g.engram_slots = pick(1, 9);
    g.engram_tables = g.orders.size() * pick(1, 3);
    g.engram_sub_dim = g.d / g.engram_tables;
    g.engram_taps = 4;
    g.engram_dilation = std::ranges::max(g.orders);
    g.sites.resize(pick(1, 2));
    for (std::size_t& site : g.sites) site = pick(0, g.layers - 1);
  }

  ByteReader reader_;
};

Checkpoint checkpoint_of(const Geometry& geometry, std::vector<Head> heads) {
  Checkpoint checkpoint{.name = "input", .config = {geometry}, .heads = std::move(heads)};
  checkpoint.config.site_numbers.resize(geometry.sites.size());
  std::iota(checkpoint.config.site_numbers.begin(), checkpoint.config.site_numbers.end(), 0);
  for (const TensorSpec& spec : tensor_layout(geometry, checkpoint.heads, false)) {
    const std::string path = spec.checkpoint_path();
    if (path.empty() || checkpoint.file.find(path) != nullptr) continue;
    Shape shape = spec.stored_shape;
    if (spec.scope == TensorSpec::Scope::layer) shape.insert(shape.begin(), geometry.layers);
    checkpoint.file.add(path, NdArray::of_floats(shape, std::vector(element_count(shape), 0.1F)));
  }
  return checkpoint;
}

void run_sizes(const Blob& input) {
  constexpr std::array kWidths{"1", "1.58", "2", "3", "4"};
  Sizes sizes(input.bytes);
  const Geometry geometry = sizes.geometry();
  const Source source(checkpoint_of(geometry, sizes.heads(geometry.generation)));
  const BuildOptions options{.bits = BitsMap::parse(kWidths[sizes.pick(0, kWidths.size() - 1)]),
                             .group = std::size_t{1} << sizes.pick(3, 8),
                             .threads = 1};
  run_model(build_archive(source, options).archive, sizes.pick(0, 255));
}

Seeds sizes_seeds() {
  Seeds seeds;
  for (char value = 0; value < 32; ++value) seeds.emplace_back(48, value);
  return seeds;
}

}  // namespace

const Target kPickle{"pickle", run_container, pickle_seeds};
const Target kZip{"zip", run_container, zip_seeds};
const Target kSafetensors{"safetensors", run_container, safetensors_seeds};
const Target kSentencePiece{"sentencepiece", run_sentencepiece, sentencepiece_seeds};
const Target kSizes{"sizes", run_sizes, sizes_seeds};

}  // namespace needle::fuzz
