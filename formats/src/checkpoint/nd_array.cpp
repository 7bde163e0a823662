#include "needle/formats/checkpoint/nd_array.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "needle/formats/error.h"
#include "needle/formats/shape.h"

namespace needle {
namespace {

using Kind = ElementType::Kind;

// An array may repeat its elements, with a stride of 0. A large one that does is no model's, and
// would let a small file ask for any amount of memory.
constexpr std::size_t kMaxRepeatedElements = std::size_t{1} << 16;

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Blob exactly(Blob data, ElementType type, const Shape& shape) {
  const std::size_t count = element_count(shape);
  if (type.size == 0 || data.bytes.size() % type.size != 0 ||
      data.bytes.size() / type.size != count)
    fail("an array of {} {} has {} bytes; expected {} for each of {} elements", to_string(type),
         to_string(shape), data.bytes.size(), type.size, count);
  return data;
}

bool stays_within(const Shape& shape, const Shape& strides, std::size_t available) {
  std::size_t last = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::size_t reach = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      return false;
  }
  return last < available;
}

double from_float16(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

std::size_t element_count(const Shape& shape) {
  // Leaves room to multiply by an element's size, or to add up many counts.
  constexpr std::size_t kMaxElements = std::size_t{1} << (sizeof(std::size_t) == 8 ? 48 : 28);
  std::size_t count = 1;
  for (const std::size_t length : shape) {
    if (__builtin_mul_overflow(count, length, &count) || count > kMaxElements)
      fail("shape {} has too many elements", to_string(shape));
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::size_t length : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(length);
  }
  return text + "]";
}

bool ElementType::is_number() const {
  return kind != Kind::other && size <= 8 && std::has_single_bit(size) &&
         (kind != Kind::real || size > 1);
}

std::string to_string(ElementType type) {
  constexpr std::string_view kPrefixes[] = {"f", "bf", "i", "u"};
  if (type.kind == Kind::boolean) return "bool";
  if (type.kind == Kind::other) return "non-numeric";
  return fmt::format("{}{}", kPrefixes[static_cast<std::size_t>(type.kind)], 8 * type.size);
}

NdArray::NdArray(ElementType type, const Shape& shape, const Blob& data)
    : NdArray(type, shape, row_major_strides(shape), exactly(data, type, shape)) {}

NdArray::NdArray(ElementType type, Shape shape, const Shape& strides, Blob data)
    : type_(type), shape_(std::move(shape)), strides_(strides), data_(std::move(data)) {
  check_range("the number of an array's axes", shape_.size(), 0, kMaxAxes);
  const std::size_t available = data_.bytes.size() / type.size;
  if (strides.size() != shape_.size() || size() > std::max(available, kMaxRepeatedElements) ||
      (size() > 0 && !stays_within(shape_, strides, available)))
    fail("an array has shape {} and strides {}, and its storage has only {} elements",
         to_string(shape_), to_string(strides), available);
  for (std::size_t& stride : strides_) stride = size() == 0 ? 0 : stride * type.size;
}

NdArray NdArray::of_floats(const Shape& shape, std::vector<float> values) {
  const auto held = std::make_shared<const std::vector<float>>(std::move(values));
  return {kFloat32, shape, Blob{bytes_of(std::span(*held)), held}};
}

const std::uint8_t* NdArray::row(std::size_t index) const {
  std::size_t offset = 0;
  for (std::size_t axis = shape_.size(); axis-- > 1; index /= shape_[axis - 1])
    offset += index % shape_[axis - 1] * strides_[axis - 1];
  return data_.bytes.data() + offset;
}

double NdArray::number(std::size_t position) const {
  assert(type_.is_number() && position < size());
  std::uint64_t bits = 0;
  std::memcpy(&bits, row(position / cols()) + position % cols() * col_stride(), type_.size);
  if (type_ == kFloat16) return from_float16(bits);
  if (type_ == kBfloat16) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
  if (type_ == kFloat32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type_ == kFloat64) return std::bit_cast<double>(bits);
  if (type_.kind != Kind::integer) return static_cast<double>(bits);
  const std::size_t spare = 64 - 8 * type_.size;
  return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
}

NdArray NdArray::operator[](std::size_t index) const {
  assert(!shape_.empty() && index < shape_[0]);
  NdArray part = *this;
  part.data_.bytes = data_.bytes.subspan(index * strides_[0]);
  part.shape_.erase(part.shape_.begin());
  part.strides_.erase(part.strides_.begin());
  return part;
}

NdArray NdArray::permuted(std::span<const std::size_t> axes) const {
  assert(axes.size() == shape_.size());
  NdArray view = *this;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    view.shape_[axis] = shape_[axes[axis]];
    view.strides_[axis] = strides_[axes[axis]];
  }
  return view;
}

NdArray NdArray::transposed() const {
  assert(shape_.size() >= 2);
  NdArray view = *this;
  std::swap(view.shape_.back(), view.shape_[shape_.size() - 2]);
  std::swap(view.strides_.back(), view.strides_[shape_.size() - 2]);
  return view;
}

NdArray NdArray::take(std::size_t axis, std::span<const std::size_t> indices) const {
  Shape shape = shape_;
  shape[axis] = indices.size();
  Bytes copy(element_count(shape) * type_.size);
  Shape index(shape.size());
  for (std::size_t to = 0; to < copy.size(); to += type_.size) {
    std::size_t from = 0;
    for (std::size_t i = 0; i < index.size(); ++i)
      from += (i == axis ? indices[index[i]] : index[i]) * strides_[i];
    std::memcpy(&copy[to], &data_.bytes[from], type_.size);
    for (std::size_t i = index.size(); i-- > 0 && ++index[i] == shape[i];) index[i] = 0;
  }
  return {type_, shape, Blob::owning(std::move(copy))};
}

std::string describe_index(const Shape& shape, std::size_t position) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    index[axis] = position % shape[axis];
  return to_string(index);
}

}  // namespace needle
