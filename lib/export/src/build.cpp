#include "needle/export/build.h"

#include <algorithm>
#include <array>
#include <set>

#include "encode.h"
#include "needle/export/archive_values.h"
#include "needle/formats/cact/header.h"
#include "needle/formats/cact/trailer.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/quantize.h"
#include "values.h"

namespace needle {
namespace {

using Warnings = std::vector<std::string>;

constexpr std::size_t kPublishedGroup = 128;

struct Widths {
  BitsMap map;
  std::string origin;
};

// Generation 3's trainer records no width, because it always trains for 4 bits.
std::optional<BitsMap> adapter_bits(const Source& source) {
  const std::optional<Adapter>& adapter = source.adapter();
  if (!adapter) return std::nullopt;
  if (!adapter->trained_bits.empty())
    return within(adapter->name + ": the trained width",
                  [&] { return BitsMap::parse(adapter->trained_bits); });
  if (source.config().geometry.generation == 3 && !source.archive()) return BitsMap::parse("4");
  return std::nullopt;
}

// Empty for an archive that keeps its own.
std::optional<Widths> default_widths(const Source& source) {
  if (std::optional<BitsMap> trained = adapter_bits(source))
    return Widths{*trained, "from the adapter"};
  if (source.archive()) return std::nullopt;
  const std::string& text = source.config().weight_bits;
  if (text.empty()) return Widths{BitsMap::parse("4"), "by default"};
  return Widths{
      within(source.name() + ": config: weight_bits", [&] { return BitsMap::parse(text); }),
      "from the config"};
}

void warn_of_conflict(const Source& source, const BitsMap& given, std::span<const Tensor> tensors,
                      Warnings& warnings) {
  const std::optional<BitsMap> trained = adapter_bits(source);
  const auto differs = [&](const Tensor& tensor) {
    return tensor.dtype == Dtype::cq && tensor.bits != trained->width_of(tensor);
  };
  if (trained && std::ranges::any_of(tensors, differs))
    warnings.push_back(
        fmt::format("the adapter was trained for {} bits; at {} it may answer differently",
                    trained->text(), given.text()));
}

// The vendor's generation 2 engine is known to load every width but 1 bit. Of generation 3's, only
// that it loads the published file, which has 2 and 4 bits.
void warn_of_vendor_limits(const Archive& archive, Warnings& warnings) {
  const Geometry& geometry = archive.geometry();
  const auto unknown = [&](const std::string& what) {
    warnings.push_back(fmt::format("the vendor's generation {} engine is not known to read {}",
                                   geometry.generation, what));
  };

  std::set<std::size_t> widths;
  for (const Tensor& tensor : archive.tensors())
    if (tensor.dtype == Dtype::cq) widths.insert(tensor.bits);
  for (const std::size_t width : widths)
    if (geometry.generation == 2 ? width == 1 : width != 2 && width != 4)
      unknown(fmt::format("{}-bit weights", nominal_bits(width)));

  const std::size_t group = archive.tensor(Role::embedding).group;
  if (group != kPublishedGroup) unknown(fmt::format("groups of {}", group));
  if (geometry.kv_window == 0 || geometry.kv_window > geometry.budget_window())
    unknown(
        fmt::format("a window beyond its memory budget of {} positions", geometry.budget_window()));
}

// An archive's own are kept with its groups, so that its matrices can be copied.
std::vector<float> codebooks_for(const Source& source, std::size_t group) {
  const std::optional<Archive>& archive = source.archive();
  if (!archive || archive->tensor(Role::embedding).group != group)
    return kernels::fit_codebooks(group);
  return {archive->codebooks().begin(), archive->codebooks().end()};
}

std::vector<std::string> notes_on(const Geometry& geometry) {
  if (geometry.generation != 2 || geometry.qk_dim == 64) return {};
  return {fmt::format("attention heads are {} wide; the vendor's engine loads 64, and refuses 32",
                      geometry.qk_dim)};
}

}  // namespace

Build build_archive(const Source& source, const BuildOptions& options) {
  if (options.group) check_group(*options.group);
  Geometry geometry = source.geometry();
  geometry.kv_window = options.kv_window.value_or(geometry.kv_window);
  geometry.validate();

  std::vector<Tensor> tensors = source.tensors();
  if (options.bits) within(source.name(), [&] { options.bits->check_keys(tensors); });
  const std::optional<Widths> widths =
      options.bits ? Widths{*options.bits, "as given"} : default_widths(source);
  for (Tensor& tensor : tensors) {
    if (tensor.dtype != Dtype::cq) continue;
    tensor.group = options.group.value_or(source.archive() ? tensor.group : kPublishedGroup);
    // Training on an archive changes the width of only what it adapts.
    if (widths && (options.bits || !source.archive() || is_adapted(tensor)))
      tensor.bits = widths->map.width_of(tensor);
  }
  Warnings warnings = source.warnings();
  if (widths) {
    warnings.insert(warnings.end(), widths->map.warnings().begin(), widths->map.warnings().end());
    if (options.bits) warn_of_conflict(source, widths->map, tensors, warnings);
  }

  const std::vector<float> codebooks = codebooks_for(source, tensors.front().group);
  const ArchiveWriter writer(geometry, codebooks, std::move(tensors));
  auto distortions = encode_tensors(source, writer, codebooks, options.threads, options.progress);

  Build build{.archive = Archive::parse(writer.blob()),
              .distortions = std::move(distortions),
              .warnings = std::move(warnings),
              .notes = notes_on(geometry)};
  const bool follows_map = widths && (options.bits || !source.archive());
  build.bits = follows_map ? widths->map.text() : describe_widths(build.archive);
  build.bits_origin = widths ? widths->origin : "as in the archive";
  warn_of_vendor_limits(build.archive, build.warnings);
  if (options.is_bare) return build;
  Trailer trailer = source.trailer();
  trailer.update(source.digests());
  build.seal(std::move(trailer));
  return build;
}

void Build::seal(Trailer trailer) {
  trailer.origin.set("bits", describe_widths(archive));
  archive = archive.with_trailer(trailer);
}

void Build::save(const std::filesystem::path& path) const { write_file(path, archive.bytes()); }

Archive unquantized_archive(const Source& source) {
  std::vector<Tensor> tensors = source.tensors();
  for (Tensor& tensor : tensors)
    if (tensor.dtype != Dtype::raw) {
      tensor.dtype = Dtype::f32;
      tensor.group = tensor.bits = 0;
    }
  const std::array<float, kCodebookLevels> codebooks{};
  const ArchiveWriter writer(source.geometry(), codebooks, std::move(tensors));
  encode_tensors(source, writer, codebooks, 0);
  const Archive archive = Archive::parse(writer.blob(), Archive::Weights::float32);
  return source.adapter() ? archive.with_trailer(source.trailer()) : archive;
}

}  // namespace needle
