// The library's entry points. test/cli has the golden builds and the refusals.
#include "needle/export/build.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "needle/export/config.h"
#include "needle/export/verify.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/cq.h"
#include "support/catch.h"
#include "support/files.h"
#include "support/plain_cq.h"

namespace needle {
namespace {

std::filesystem::path data(std::string_view name) { return test::project_path("test/data") / name; }

// The reference merged the whole adapter and then cut, which is the same sum.
Source tuned_and_cut() {
  Source source(Checkpoint::open(data("cases/gen3-plain.safetensors")));
  source.set_tokenizer(data("tokenizers/gen3-768.model"));
  const std::vector<std::size_t> kept = layers_to_keep(source.config(), 3);
  source.keep_layers(kept.size());
  Adapter adapter = Adapter::open(data("cases/gen3-adapter.safetensors"));
  for (auto& [path, factors] : adapter.kernels)
    factors = {factors.a.take(0, kept), factors.b.take(0, kept)};
  source.set_adapter(std::move(adapter));
  source.drop_muted_head();
  return source;
}

std::vector<float> rebuilt(const Archive& archive, const Tensor& tensor) {
  std::vector<float> values;
  if (tensor.dtype == Dtype::f32)
    values.assign(tensor.values<float>().begin(), tensor.values<float>().end());
  if (tensor.dtype == Dtype::f16)
    for (const auto half : tensor.values<kernels::Half>())
      values.push_back(kernels::to_float(half));
  if (tensor.dtype != Dtype::cq) return values;
  const auto matrix = kernels::CqMatrix::view(tensor.bytes.data(), tensor.shape[0], tensor.shape[1],
                                              tensor.group, tensor.bits, archive.codebooks());
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    values.resize(row * matrix.cols + matrix.padded_cols());
    kernels::dequantize_row(matrix, row, std::span(values).last(matrix.padded_cols()));
  }
  values.resize(matrix.rows * matrix.cols);
  return values;
}

TEST_CASE("the unquantised model is what the reference quantised") {
  const Archive exact = unquantized_archive(tuned_and_cut());
  const Archive packed = Archive::open(data("cases/gen3-plain-lora-3layers.cact"));
  REQUIRE(exact.geometry() == packed.geometry());
  REQUIRE(exact.tensors().size() == packed.tensors().size());
  CHECK(std::ranges::equal(exact.tokenizer()->bytes, packed.tokenizer()->bytes));

  for (std::size_t i = 0; i + 1 < exact.tensors().size(); ++i) {
    const Tensor& tensor = packed.tensors()[i];
    CAPTURE(tensor.name());
    const std::span<const float> wanted = exact.tensors()[i].values<float>();
    const std::vector<float> found = rebuilt(packed, tensor);
    REQUIRE(found.size() == wanted.size());
    double signal = 0;
    double noise = 0;
    for (std::size_t k = 0; k < found.size(); ++k) {
      signal += std::pow(wanted[k], 2);
      noise += std::pow(wanted[k] - found[k], 2);
    }
    // Four bits lose a tenth. The router's calibration is not f16 until it is stored.
    CHECK(std::sqrt(noise) <= (tensor.dtype == Dtype::cq ? 0.12 : 0.0005) * std::sqrt(signal));
  }
}

TEST_CASE("threads change nothing, and progress only grows") {
  const Source source = tuned_and_cut();
  std::vector<double> fractions;
  const Build alone = build_archive(source, {.threads = 1});
  const Build together = build_archive(
      source, {.threads = 4, .progress = [&](double done) { fractions.push_back(done); }});
  CHECK(std::ranges::equal(alone.archive.bytes(), together.archive.bytes()));
  CHECK(std::ranges::is_sorted(fractions));

  const test::TemporaryFolder folder;
  together.save(folder.path() / "out.cact");
  CHECK(std::ranges::equal(map_file(folder.path() / "out.cact").bytes, alone.archive.bytes()));
}

TEST_CASE("layers are kept by bisection, leftmost first") {
  using List = std::vector<std::size_t>;
  const Config config{.geometry = {.generation = 3, .layers = 20}};
  CHECK(layers_to_keep(config, 2) == List{0, 19});
  CHECK(layers_to_keep(config, 4) == List{0, 9, 14, 19});
  CHECK(layers_to_keep(config, 7) == List{0, 4, 6, 9, 11, 14, 19});
}

// Gives `use` copies of the file with a few bytes changed, mostly where `reach` says that its
// structure is. Anything but success or an Error fails the test, or the sanitizers.
template <typename Use>
void damage(std::string_view name, std::size_t reach, const Use& use) {
  CAPTURE(name);
  const Blob good = map_file(data(name));
  std::mt19937 random(7);
  std::size_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    Bytes bytes(good.bytes.begin(), good.bytes.end());
    for (int change = 0; change <= round % 3; ++change) {
      const std::size_t at = random() % std::min(reach, bytes.size());
      bytes[round % 2 == 0 ? at : bytes.size() - 1 - at] = static_cast<std::uint8_t>(random());
    }
    try {
      use(Blob::owning(std::move(bytes)));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("a damaged file is read or refused") {
  for (const char* name : {"export/numpy1-protocol2.pkl", "export/jax-f16.pkl",
                           "export/gen3.safetensors", "export/torch-nested-f16.pt"})
    damage(name, 4000, [](const Blob& file) {
      build_archive(Source(Checkpoint::parse("file", file)), {.group = 8, .threads = 1});
    });

  const Source source(Checkpoint::open(data("export/gen2.pkl")));
  damage("export/gen2-qat-bits.pkl", 400, [&](const Blob& file) {
    Source tuned = source;
    tuned.set_adapter(Adapter::from_file("file", TensorFile::parse(file, "an adapter")));
    build_archive(tuned, {.group = 8, .threads = 1});
  });
  damage("tokenizers/gen2-288.model", 400,
         [&](const Blob& file) { Source(source).set_tokenizer("file", file); });
  damage("export/gen3-ladder.cact", 6000, [](const Blob& file) { verify(Archive::parse(file)); });
}

}  // namespace
}  // namespace needle
