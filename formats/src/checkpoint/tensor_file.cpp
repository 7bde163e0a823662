#include "needle/formats/checkpoint/tensor_file.h"

#include <algorithm>

#include "checkpoint/pickle/contents.h"
#include "checkpoint/safetensors.h"

namespace needle {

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
