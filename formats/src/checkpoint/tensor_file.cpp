#include "needle/formats/checkpoint/tensor_file.h"

#include <algorithm>

#include "checkpoint/pickle/pickle.h"
#include "needle/formats/io/file.h"

namespace needle {
namespace {

using Kind = ElementType::Kind;
using Extent = std::pair<std::size_t, std::size_t>;  // [begin, end) of the data

ElementType element_type(const std::string& name) {
  if (name == "BF16") return kBfloat16;
  if (name == "BOOL") return {Kind::boolean, 1};
  if (name.starts_with("F8_")) return {Kind::real, 1};
  for (const Kind kind : {Kind::real, Kind::integer, Kind::natural}) {
    const char letter = kind == Kind::real ? 'F' : kind == Kind::integer ? 'I' : 'U';
    for (const std::size_t size : {1, 2, 4, 8})
      if (name == fmt::format("{}{}", letter, 8 * size)) return {kind, size};
  }
  fail("the dtype is '{:.40}'; expected one such as F16, BF16, F32 or F64", name);
}

Shape sizes_in(const Json& entry, std::string_view key) {
  const Json& list = entry.at(key);
  return within(key, [&] {
    Shape sizes;
    check_range("the length", list.as_array().size(), 0, NdArray::kMaxAxes);
    for (const Json& item : list.as_array()) {
      if (item.as_integer() < 0) fail("found {}; expected 0 or more", item.as_integer());
      sizes.push_back(saturated_size(item.as_integer()));
    }
    return sizes;
  });
}

Extent extent_of(const Json& entry, std::size_t available) {
  const Shape offsets = sizes_in(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail("data_offsets is {}; expected [begin, end]", to_string(offsets));
  if (offsets[1] > available)
    fail("the file is cut off: it has {} bytes of data, and this ends at {}", available,
         offsets[1]);
  return {offsets[0], offsets[1]};
}

void check_coverage(std::vector<Extent> extents, std::size_t available) {
  std::ranges::sort(extents);
  std::size_t covered = 0;
  for (const auto& [begin, end] : extents) {
    if (begin != covered)
      fail("a tensor starts at byte {} of the data; expected {}, where the one before ends", begin,
           covered);
    covered = end;
  }
  if (covered != available)
    fail("{} bytes follow the last tensor; expected none", available - covered);
}

Json decode_setting(const Json& value) {
  try {
    return Json::parse(value.as_string());
  } catch (const Error&) {
    return value;
  }
}

// Each setting is parsed on its own, so the limit on one text's values does not bound them all.
void read_settings(const Json& settings, Json::Object& metadata) {
  constexpr std::size_t kMaxSettingsBytes = std::size_t{8} << 20;
  std::size_t bytes = 0;
  for (const auto& [key, value] : settings.as_object())
    if (value.is_string()) bytes += value.as_string().size();
  if (bytes > kMaxSettingsBytes)
    fail("is {} bytes; the limit is {} MiB", bytes, kMaxSettingsBytes >> 20);
  for (const auto& [key, value] : settings.as_object())
    metadata.push_back({key, decode_setting(value)});
}

// Fills in the arrays and metadata from `file.content`. The format's metadata values are all
// strings; one that spells JSON is read as that.
void read_safetensors(TensorFile& file) {
  ByteReader reader(file.content.bytes);
  const auto length = reader.read<std::uint64_t>("the header's length");
  const std::string_view text = text_of(reader.take(length, "the header"));
  check_range("the header's length", length, 2, kMaxTextBytes);
  const Json header = within("header", [&] { return Json::parse(text); });
  const ByteSpan data = file.content.bytes.subspan(reader.offset());

  std::vector<Extent> extents;
  for (const Json::Member& member : header.as_object()) {
    const Json& entry = member.value;
    within(member.key.substr(0, TensorFile::kMaxPathBytes), [&] {
      if (member.key == "__metadata__") {
        if (!entry.is_null()) read_settings(entry, file.metadata.as_object());
        return;
      }
      const auto [begin, end] = extents.emplace_back(extent_of(entry, data.size()));
      file.add(member.key, {element_type(entry.at("dtype").as_string()), sizes_in(entry, "shape"),
                            file.content.share(data.subspan(begin, end - begin))});
    });
  }
  check_coverage(std::move(extents), data.size());
}

}  // namespace

TensorFile TensorFile::parse(const Blob& content, std::string_view expected) {
  TensorFile file;
  file.content = content;
  file.container =
      expect_kind(content.bytes, {FileKind::pickle, FileKind::safetensors, FileKind::zip},
                  fmt::format("{} (pickle, safetensors or torch.save)", expected));
  if (file.container == FileKind::safetensors)
    read_safetensors(file);
  else if (file.container == FileKind::pickle)
    pickle::read_plain(file);
  else
    pickle::read_torch(file);
  return file;
}

void TensorFile::add(std::string_view name, NdArray array) {
  check_range("the length of a tensor's name", name.size(), 1, kMaxPathBytes);
  std::string path(name);
  std::ranges::replace(path, '.', '/');
  constexpr std::string_view kPrefix = "params/";
  while (path.starts_with(kPrefix)) path.erase(0, kPrefix.size());
  if (!arrays.emplace(path, std::move(array)).second)
    fail("two tensors are named {}; expected one", path);
}

const NdArray* TensorFile::find(std::string_view path) const {
  const auto found = arrays.find(path);
  return found == arrays.end() ? nullptr : &found->second;
}

const Json* TensorFile::setting(std::string_view key) const {
  const Json* value = metadata.find(key);
  const bool unset =
      value == nullptr || value->is_null() || (value->is_string() && value->as_string().empty());
  return unset ? nullptr : value;
}

bool TensorFile::has_path_under(std::string_view prefix) const {
  const auto first = arrays.lower_bound(prefix);
  return first != arrays.end() && first->first.starts_with(prefix);
}

}  // namespace needle
