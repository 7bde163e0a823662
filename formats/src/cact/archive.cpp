#include "needle/formats/archive.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <mutex>

#include "needle/formats/cact/header.h"
#include "needle/formats/cact/trailer.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"

namespace needle {
namespace {

using Records = std::span<const DirectoryRecord>;
using Codebooks = std::array<float, kCodebookLevels>;

Codebooks read_codebooks(ByteReader& reader, const Header& header) {
  if (header.codebook_len != kCodebookLevels)
    fail("codebook_len is {}; expected {}", header.codebook_len, kCodebookLevels);
  const auto levels = reader.read<Codebooks>("the codebooks");
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const bool starts_set = i == 0 || i == 4 || i == 12;
    if (!std::isfinite(levels[i]) || (!starts_set && levels[i] < levels[i - 1]))
      fail("codebook level {} is {}; expected finite levels in ascending order", i, levels[i]);
  }
  return levels;
}

std::vector<DirectoryRecord> read_directory(ByteReader& reader, const Header& header) {
  const ByteSpan bytes =
      reader.take(std::uint64_t{header.tensors} * sizeof(DirectoryRecord), "the directory");
  const auto* first = reinterpret_cast<const DirectoryRecord*>(bytes.data());
  return {first, first + header.tensors};
}

ByteSpan payload(ByteSpan file, const DirectoryRecord& record) {
  const std::uint64_t offset = record.offset;
  const std::uint64_t size = record.nbytes;
  if (offset > file.size() || size > file.size() - offset)
    fail("the file is cut off: it has {} bytes, and this needs {} from byte {}", file.size(), size,
         offset);
  return file.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
}

bool is(const DirectoryRecord& record, Dtype dtype) { return Dtype{record.dtype} == dtype; }

void refuse_speech(ByteSpan file, Records records) {
  for (const DirectoryRecord& record : records) {
    if (!is(record, Dtype::f32) || record.ndim != 1 || record.shape[0] != 13) continue;
    if (ByteReader(payload(file, record)).read<float>("a tensor") == 3246)
      fail("is a Whistle speech archive; expected a Needle tool-calling model");
  }
}

HeadKind read_head_kind(ByteReader& manifest, bool is_f32, std::size_t generation) {
  constexpr std::array<std::uint16_t, 4> kAsF16{0, 0x3C00, 0x4000, 0x4200};
  const float wide = is_f32 ? manifest.read<float>("a code") : 0;
  const std::uint16_t narrow = is_f32 ? 0 : manifest.read<std::uint16_t>("a code");
  for (const HeadKind kind : head_kinds(generation)) {
    const auto code = static_cast<std::size_t>(kind);
    if (wide == static_cast<float>(code) || narrow == kAsF16[code]) return kind;
  }
  fail("holds an unknown code; expected 1 to {}", head_kinds(generation).size());
}

// A head's sizes are in no header: they follow from its tensors' shapes.
Head measure_head(HeadKind kind, Records records, std::size_t generation) {
  if (generation == 2) return {kind, records[0].shape[0], 0, records[1].shape[0], false};
  return {kind, records[1].shape[1], records[2].shape[0], records[4].shape[0],
          records[0].ndim == 2};
}

// `rest` is the directory after final_norm.
std::vector<Head> read_heads(ByteSpan file, Records rest, std::size_t generation) {
  std::vector<Head> heads;
  if (rest.empty() || is(rest[0], Dtype::raw)) return heads;

  ByteReader manifest(payload(file, rest[0]));
  const bool is_f32 = is(rest[0], Dtype::f32);
  rest = rest.subspan(1);
  while (manifest.remaining() > 0) {
    const HeadKind kind = read_head_kind(manifest, is_f32, generation);
    if (!heads.empty() && kind <= heads.back().kind) fail("expected codes in ascending order");
    const std::size_t count = generation == 2 ? 3 : kind == HeadKind::router ? 7 : 6;
    if (rest.size() < count)
      fail("lists {}, which needs {} tensors, and {} are left", head_key(kind, generation), count,
           rest.size());
    heads.push_back(measure_head(kind, rest, generation));
    heads.back().validate(generation);
    rest = rest.subspan(count);
  }
  return heads;
}

void check_shape(const Shape& expected, const DirectoryRecord& record) {
  check_range("ndim", record.ndim, 0, 4);
  bool same = record.ndim == expected.size();
  for (std::size_t axis = 0; same && axis < record.ndim; ++axis)
    same = record.shape[axis] == expected[axis];
  if (same) return;
  Shape found(record.ndim);
  for (std::size_t axis = 0; axis < found.size(); ++axis) found[axis] = record.shape[axis];
  fail("the shape is {}; the header implies {}", to_string(found), to_string(expected));
}

// Checks the record against what the table expects, and fills in the rest of the tensor.
void locate(Tensor& tensor, const DirectoryRecord& record, ByteSpan file, std::size_t free_from) {
  if (!is(record, tensor.dtype))
    fail("the dtype is {} ({}); expected {}", +record.dtype, to_string(Dtype{record.dtype}),
         to_string(tensor.dtype));
  check_shape(tensor.shape, record);

  tensor.group = record.group;
  tensor.bits = record.bits;
  if (tensor.dtype == Dtype::cq) {
    check_group(tensor.group);
    check_range("bits", tensor.bits, 1, 5);
  } else if (tensor.group != 0 || tensor.bits != 0) {
    fail("group and bits are {} and {}; expected 0 outside CQ", tensor.group, tensor.bits);
  }
  if (tensor.dtype != Dtype::raw && record.nbytes != tensor.implied_size())
    fail("nbytes is {}; its shape and type imply {}", +record.nbytes, tensor.implied_size());

  if (record.offset % kTensorAlignment != 0 || record.offset < free_from)
    fail("the offset is {}; expected a multiple of {}, from {} on", +record.offset,
         kTensorAlignment, free_from);
  tensor.bytes = payload(file, record);
  tensor.offset = static_cast<std::size_t>(record.offset);
}

// Bytes that are checked once and then trusted are copied first, as a mapped file could change.
using Copies = std::vector<Bytes>;

ByteSpan keep_copy(ByteSpan bytes, Copies& copies) {
  return copies.emplace_back(bytes.begin(), bytes.end());
}

bool holds_indices(const Tensor& tensor) {
  return tensor.role == Role::tokenizer || tensor.role == Role::hada_p1 ||
         tensor.role == Role::hada_p2;
}

void check_indices(const Tensor& tensor, const Geometry& geometry) {
  if (tensor.role == Role::tokenizer) {
    const auto pieces = ByteReader(tensor.bytes).read<std::uint32_t>("the number of pieces");
    check_range("the number of pieces", pieces, 1, geometry.vocab);
    return;
  }
  for (const float value : tensor.values<float>()) {
    const bool in_range = value >= 0 && value < static_cast<float>(geometry.hada_n);
    if (!in_range || value != static_cast<float>(static_cast<std::uint32_t>(value)))
      fail("holds {}; expected whole numbers below {}", value, geometry.hada_n);
  }
}

std::vector<Tensor> locate_tensors(std::vector<TensorSpec> specs, Records records, ByteSpan file,
                                   std::size_t free_from, const Geometry& geometry,
                                   Copies& copies) {
  if (specs.size() != records.size())
    fail("the directory lists {} tensors; the header and heads imply {}", records.size(),
         specs.size());
  std::vector<Tensor> tensors;
  tensors.reserve(specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    Tensor& tensor = tensors.emplace_back(Tensor{std::move(specs[i])});
    try {
      locate(tensor, records[i], file, free_from);
      if (holds_indices(tensor)) {
        tensor.bytes = keep_copy(tensor.bytes, copies);
        check_indices(tensor, geometry);
      }
    } catch (const Error& error) {
      fail("tensor {} ({}): {}", i, tensor.name(), error.what());
    }
    free_from = tensor.offset + tensor.bytes.size();
  }
  return tensors;
}

Blob aligned(Blob blob) {
  const auto address = reinterpret_cast<std::uintptr_t>(blob.bytes.data());
  if (address % alignof(std::max_align_t) == 0) return blob;
  return Blob::owning(Bytes(blob.bytes.begin(), blob.bytes.end()));
}

}  // namespace

struct Archive::Content {
  Blob blob;
  Weights weights;
  Geometry geometry;
  Codebooks codebooks;
  std::vector<Head> heads;
  std::vector<Tensor> tensors;
  std::vector<std::array<std::uint16_t, kRoleCount>> positions;  // [index][role], in `tensors`
  StoredTrailer trailer{};
  Copies copies;
  mutable std::mutex hashing;
  mutable std::optional<Digest> digest;
};

Archive Archive::parse(Blob blob, Weights weights) {
  Archive archive = parse_unverified(std::move(blob), weights);
  archive.expect_intact();
  return archive;
}

Archive Archive::parse_unverified(Blob blob, Weights weights) {
  const Blob file = std::move(blob);
  return while_unchanged(file, [&] { return read(file, weights); });
}

Archive Archive::read(Blob blob, Weights weights) {
  expect_kind(blob.bytes, {FileKind::archive}, "a .cact archive");
  auto content = std::make_shared<Content>();
  content->blob = aligned(std::move(blob));
  content->weights = weights;
  const ByteSpan file = content->blob.bytes;

  ByteReader reader(file);
  const Header header = within("header", [&] { return read_header(reader); });
  const Geometry& geometry = content->geometry = header.geometry;
  content->codebooks = read_codebooks(reader, header);
  const std::vector<DirectoryRecord> directory = read_directory(reader, header);
  const Records records = directory;
  refuse_speech(file, records);
  within("header", [&] { geometry.validate(); });

  const std::size_t trunk = std::min(tensor_layout(geometry, {}, false).size(), records.size());
  content->heads = within("heads.manifest", [&] {
    return read_heads(file, records.subspan(trunk), geometry.generation);
  });
  const bool with_tokenizer = records.size() > trunk && is(records.back(), Dtype::raw);
  std::vector<TensorSpec> specs = tensor_layout(geometry, content->heads, with_tokenizer);
  for (TensorSpec& spec : specs)
    if (weights == Weights::float32 && spec.dtype != Dtype::raw) spec.dtype = Dtype::f32;
  content->tensors =
      locate_tensors(std::move(specs), records, file, reader.offset(), geometry, content->copies);

  for (std::size_t i = 0; i < content->tensors.size(); ++i) {
    const Tensor& tensor = content->tensors[i];
    if (tensor.index >= content->positions.size()) content->positions.resize(tensor.index + 1);
    content->positions[tensor.index][static_cast<std::size_t>(tensor.role)] =
        static_cast<std::uint16_t>(i);
  }

  const Tensor& last = content->tensors.back();
  if (const std::size_t end = last.offset + last.bytes.size(); end < file.size())
    content->trailer = within(fmt::format("after the last tensor, at byte {}", end),
                              [&] { return read_trailer(file.subspan(end)); });
  return Archive(std::move(content));
}

void Archive::expect_intact() const {
  if (const std::optional<Digest>& stored = content_->trailer.digest; stored && stored != digest())
    fail(Error::Kind::bad_model,
         "is damaged: its digest is {}, and its trailer says {}; copy, download or build it again",
         to_hex(digest()), to_hex(*stored));
}

Archive Archive::with_trailer(const Trailer& trailer) const {
  const Bytes tail = make_trailer(body(), trailer);
  Bytes whole;
  whole.reserve(body().size() + tail.size());
  whole.assign(body().begin(), body().end());
  append_bytes(whole, tail);
  expect_unchanged();
  Archive archive = parse_unverified(Blob::owning(std::move(whole)), weights());
  archive.content_->digest = archive.content_->trailer.digest;
  return archive;
}

Archive Archive::open(const std::filesystem::path& path) {
  Blob blob = map_file(path);
  return within(input_name(path), [&] { return parse(std::move(blob)); });
}

void Archive::expect_unchanged() const { needle::expect_unchanged(content_->blob); }

Archive Archive::in_memory() const { return parse(copy_if_mapped(content_->blob), weights()); }

const Geometry& Archive::geometry() const { return content_->geometry; }
Archive::Weights Archive::weights() const { return content_->weights; }
std::span<const float> Archive::codebooks() const { return content_->codebooks; }
std::span<const Tensor> Archive::tensors() const { return content_->tensors; }
std::span<const Head> Archive::heads() const { return content_->heads; }
const Trailer& Archive::trailer() const { return content_->trailer.content; }
std::uint32_t Archive::trailer_version() const { return content_->trailer.version; }
bool Archive::stores_digest() const { return content_->trailer.digest.has_value(); }
ByteSpan Archive::bytes() const { return content_->blob.bytes; }

ByteSpan Archive::body() const {
  return bytes().first(tensors().back().offset + tensors().back().bytes.size());
}

const Digest& Archive::digest() const {
  const std::lock_guard lock(content_->hashing);
  const ByteSpan covered = bytes().first(bytes().size() - (stores_digest() ? sizeof(Digest) : 0));
  if (!content_->digest) content_->digest = digest_of(content_->blob.share(covered));
  return *content_->digest;
}

void Archive::release_pages(ByteSpan part) const {
  needle::release_pages(content_->blob.share(part));
}

void Archive::expect_scattered_reads(ByteSpan part) const {
  needle::expect_scattered_reads(content_->blob.share(part));
}

const Tensor& Archive::tensor(Role role, std::size_t index) const {
  assert(index < content_->positions.size());
  const Tensor& found = tensors()[content_->positions[index][static_cast<std::size_t>(role)]];
  assert(found.role == role);
  return found;
}

std::optional<Blob> Archive::tokenizer() const {
  const Tensor& last = tensors().back();
  if (last.role != Role::tokenizer) return std::nullopt;
  return Blob{last.bytes, content_};
}

}  // namespace needle
