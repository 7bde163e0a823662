// What a checkpoint or an adapter holds, the same whichever container it came in.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"
#include "needle/formats/checkpoint/nd_array.h"
#include "needle/formats/io/identify.h"
#include "needle/formats/json.h"

namespace needle {

struct TensorFile {
  static constexpr std::size_t kMaxPathBytes = 1024;

  FileKind container = FileKind::unknown;
  Blob content;

  // By path: "stack/final_norm/scale" in a checkpoint, "lora/<path>/A" in an adapter.
  std::map<std::string, NdArray, std::less<>> arrays;

  // An object of everything else: format_version, config, scale, ...
  Json metadata = Json::Object{};

  // Reads a pickle, a safetensors file or torch.save's zip. It touches no weights, unless pickle's
  // protocol 2 or a big-endian array makes it copy them.
  // `expected` is for the message when the file is none of these: "a checkpoint".
  static TensorFile parse(const Blob& content, std::string_view expected);

  // Dots in `name` become slashes, and a leading "params/" goes. A path taken is an Error.
  void add(std::string_view name, NdArray array);

  const NdArray* find(std::string_view path) const;

  // Null if the key is absent, null or the empty string.
  const Json* setting(std::string_view key) const;

  bool has_path_under(std::string_view prefix) const;
  bool is_adapter() const { return has_path_under("lora/"); }
};

}  // namespace needle
