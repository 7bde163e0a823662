// The values that a pickle builds. They are data: no name in a pickle is ever imported or called.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/checkpoint/nd_array.h"

namespace needle::pickle {

struct Value;

using None = std::monostate;
using List = std::vector<Value*>;  // also a tuple or a set
using Dict = std::vector<std::pair<Value*, Value*>>;

struct Text {
  Blob utf8;

  std::string_view view() const { return text_of(utf8.bytes); }
};

// A name that we know. `meaning` says what a call of it would make.
struct Global {
  enum class Meaning : std::uint8_t {
    mapping,
    sequence,
    bytes,
    numpy_empty,
    numpy_from_buffer,
    numpy_dtype,
    numpy_scalar,
    jax_array,
    torch_tensor,
    torch_parameter,
    type,  // stands for an element type or a class, and is never called
  };

  std::string name;  // "numpy.dtype"
  Meaning meaning;
  ElementType type;
};

struct NumpyDtype {
  ElementType type;
  bool big_endian = false;
  bool is_text = false;  // UTF-32
};

// One of the flat buffers that PyTorch's tensors are views of.
struct Storage {
  ElementType type;
  Blob data;
};

// Values point to one another, and may form cycles. The Heap owns them all.
struct Value {
  std::variant<None, bool, std::int64_t, double, Text, Blob, List, Dict, Global, NumpyDtype,
               Storage, NdArray>
      content;

  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&content);
  }

  // On another type, an Error: "found a list; expected `expected`".
  template <typename T>
  T& as(std::string_view expected) {
    if (T* held = std::get_if<T>(&content)) return *held;
    fail("found {}; expected {}", type_name(), expected);
  }

  std::string_view type_name() const;
};

// Counts what it hands out, because a few bytes of pickle can ask for one thing again and again.
class Heap {
 public:
  static constexpr std::size_t kMaxValues = 2'000'000;
  static constexpr std::size_t kVisitCost = 64;  // the bytes that a copy of one value takes

  explicit Heap(std::size_t file_bytes);

  template <typename T>
  Value* make(T content) {
    if (values_.size() == kMaxValues) fail("holds more than {} values", kMaxValues);
    allowance_ += kVisitCost;  // only repeated visits to a value use up the allowance
    return &values_.emplace_back(Value{std::move(content)});
  }

  // Call before copying so many bytes. Their total may be a few times the file's size.
  void charge(std::size_t bytes);

 private:
  std::deque<Value> values_;
  std::size_t allowance_;
};

}  // namespace needle::pickle
