// An array as a checkpoint holds it: a strided view of the file's bytes, at any alignment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/shape.h"

namespace needle {

// Always little-endian.
struct ElementType {
  enum class Kind : std::uint8_t { real, bfloat, integer, natural, boolean, other };

  Kind kind = Kind::other;
  std::size_t size = 1;  // in bytes

  bool is_float() const { return kind == Kind::bfloat || (kind == Kind::real && is_number()); }
  bool is_number() const;
  bool operator==(const ElementType&) const = default;
};

inline constexpr ElementType kFloat16{ElementType::Kind::real, 2};
inline constexpr ElementType kBfloat16{ElementType::Kind::bfloat, 2};
inline constexpr ElementType kFloat32{ElementType::Kind::real, 4};
inline constexpr ElementType kFloat64{ElementType::Kind::real, 8};

// "f16", "bf16", "i32", ...
std::string to_string(ElementType type);

// Every element lies within the bytes that it keeps alive. Copies share them.
class NdArray {
 public:
  static constexpr std::size_t kMaxAxes = 32;

  // Row-major. It is an Error unless `data` is exactly as long as the shape implies.
  NdArray(ElementType type, const Shape& shape, const Blob& data);

  // `strides` are in elements. It is an Error if one would lie outside `data`.
  NdArray(ElementType type, Shape shape, const Shape& strides, Blob data);

  static NdArray of_floats(const Shape& shape, std::vector<float> values);

  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::size_t size() const { return element_count(shape_); }

  // A row runs along the last axis, and rows are counted across all the others.
  std::size_t cols() const { return shape_.empty() ? 1 : shape_.back(); }
  std::size_t rows() const { return cols() == 0 ? 0 : size() / cols(); }
  std::size_t col_stride() const { return shape_.empty() ? type_.size : strides_.back(); }
  const std::uint8_t* row(std::size_t index) const;

  // The element at a row-major position, for a type that is a number. Not for bulk reading.
  double number(std::size_t position) const;

  // Views. Axis i of permuted(axes) is axis axes[i] of this; transposed() swaps the last two.
  NdArray operator[](std::size_t index) const;
  NdArray permuted(std::span<const std::size_t> axes) const;
  NdArray transposed() const;

  // A copy that has only these indices of one axis.
  NdArray take(std::size_t axis, std::span<const std::size_t> indices) const;

 private:
  ElementType type_;
  Shape shape_;
  Shape strides_;  // in bytes
  Blob data_;      // from the first element on
};

// The indices of a row-major position: "[2, 0, 17]".
std::string describe_index(const Shape& shape, std::size_t position);

}  // namespace needle
