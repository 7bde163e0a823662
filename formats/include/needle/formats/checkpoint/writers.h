// Writes what TensorFile::parse reads, and NumPy's .npy files.
#pragma once

#include <span>
#include <string>

#include "needle/formats/bytes.h"
#include "needle/formats/json.h"
#include "needle/formats/shape.h"

namespace needle {

struct NamedFloats {
  std::string path;  // such as "lora/stack/layers/block/self_attn/q_proj/kernel/A"
  Shape shape;
  std::span<const float> values;
};

// Each setting is stored as JSON text.
Bytes make_safetensors(std::span<const NamedFloats> arrays, const Json::Object& settings);

// A generation 2 adapter: the settings, and {"lora": {kernel: {"A", "B"}}} of NumPy arrays. Each
// kernel's A comes just before its B, and each setting is null, a number or a string.
Bytes make_adapter_pickle(std::span<const NamedFloats> arrays, const Json::Object& settings);

// What comes before the values in a .npy file of row-major float32, which can then be streamed.
Bytes npy_header(const Shape& shape);

}  // namespace needle
