#include <algorithm>
#include <charconv>
#include <numeric>

#include "checkpoint/pickle/pickle.h"
#include "needle/formats/text/unicode.h"

namespace needle::pickle {
namespace {

using Kind = ElementType::Kind;
using Meaning = Global::Meaning;

struct Known {
  std::string_view name;
  Meaning meaning;
  ElementType type = {};
};

// Under the names of Python 3 and NumPy 2.
constexpr Known kKnown[] = {
    {"builtins.dict", Meaning::mapping},
    {"collections.OrderedDict", Meaning::mapping},
    {"flax.core.frozen_dict.FrozenDict", Meaning::mapping},
    {"builtins.set", Meaning::sequence},
    {"builtins.frozenset", Meaning::sequence},
    {"torch.Size", Meaning::sequence},
    {"builtins.bytes", Meaning::bytes},
    {"builtins.bytearray", Meaning::bytes},
    {"_codecs.encode", Meaning::bytes},
    {"numpy._core.multiarray._reconstruct", Meaning::numpy_empty},
    {"numpy._core.multiarray.scalar", Meaning::numpy_scalar},
    {"numpy._core.numeric._frombuffer", Meaning::numpy_from_buffer},
    {"numpy.dtype", Meaning::numpy_dtype},
    {"jax._src.array._reconstruct_array", Meaning::jax_array},
    {"jax._src.device_array.reconstruct_device_array", Meaning::jax_array},
    {"torch._utils._rebuild_tensor_v2", Meaning::torch_tensor},
    {"torch._utils._rebuild_parameter", Meaning::torch_parameter},
    {"numpy.ndarray", Meaning::type},
    {"ml_dtypes.bfloat16", Meaning::type, kBfloat16},
    {"torch.HalfStorage", Meaning::type, kFloat16},
    {"torch.BFloat16Storage", Meaning::type, kBfloat16},
    {"torch.FloatStorage", Meaning::type, kFloat32},
    {"torch.DoubleStorage", Meaning::type, kFloat64},
    {"torch.LongStorage", Meaning::type, {Kind::integer, 8}},
    {"torch.IntStorage", Meaning::type, {Kind::integer, 4}},
    {"torch.ShortStorage", Meaning::type, {Kind::integer, 2}},
    {"torch.CharStorage", Meaning::type, {Kind::integer, 1}},
    {"torch.ByteStorage", Meaning::type, {Kind::natural, 1}},
    {"torch.BoolStorage", Meaning::type, {Kind::boolean, 1}},
};

// A config may give its dtype as one of these, such as jax.numpy.bfloat16.
bool names_float_type(std::string_view module, std::string_view name) {
  return (module == "numpy" || module == "jax.numpy" || module == "torch") &&
         (name == "float16" || name == "bfloat16" || name == "float32" || name == "float64");
}

Value& item(const List& list, std::size_t index) {
  if (index >= list.size()) fail("found {} arguments; expected {} or more", list.size(), index + 1);
  return *list[index];
}

std::size_t to_size(Value& value) {
  const auto number = value.as<std::int64_t>("a length");
  if (number < 0) fail("found {}; expected a length", number);
  return saturated_size(number);
}

Shape to_shape(Value& value) {
  const List& lengths = value.as<List>("a shape");
  check_range("the number of an array's axes", lengths.size(), 0, NdArray::kMaxAxes);
  Shape shape;
  for (Value* length : lengths) shape.push_back(to_size(*length));
  return shape;
}

template <typename Container>
Value* copy_argument(Heap& heap, const List& arguments) {
  if (arguments.empty()) return heap.make(Container{});
  const Container& original = arguments[0]->as<Container>("the contents of a collection");
  heap.charge(std::span(original).size_bytes());
  return heap.make(original);
}

// Protocol 2 has no bytes, and spells each as a Latin-1 character.
Blob make_bytes(Heap& heap, const List& arguments) {
  if (arguments.empty()) return {};
  if (const Blob* bytes = arguments[0]->get_if<Blob>()) return *bytes;
  const ByteSpan text = bytes_of(arguments[0]->as<Text>("a string").view());
  const std::string_view encoding = item(arguments, 1).as<Text>("an encoding").view();
  if (encoding != "latin1" && encoding != "latin-1")
    fail("the encoding is '{:.40}'; expected latin1", encoding);

  heap.charge(text.size());
  const auto continues = [](std::uint8_t byte) { return byte >> 6 == 2; };
  Bytes out(text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues)));
  std::size_t at = 0;
  bool valid = true;
  for (std::uint8_t& byte : out) {  // without branches, which would be coin tosses
    const unsigned first = text[std::min(at, text.size() - 1)];
    const unsigned second = text[std::min(at + 1, text.size() - 1)];
    const unsigned wide = first >> 7;
    valid &= (wide == 0) | ((first >> 1 == 0x61) & (second >> 6 == 2));
    byte = static_cast<std::uint8_t>(first ^ (-wide & (first ^ (first << 6 | (second & 0x3F)))));
    at += 1 + wide;
  }
  if (!valid || at != text.size()) fail("found a character above U+00FF; expected Latin-1");
  return Blob::owning(std::move(out));
}

// From a type, or a code such as "f2".
NumpyDtype make_dtype(Value& argument) {
  if (const Global* global = argument.get_if<Global>()) return {global->type};
  const std::string_view code = argument.as<Text>("a type code").view();
  std::uint32_t size = 0;
  if (code.empty() ||
      std::from_chars(code.data() + 1, code.data() + code.size(), size).ec != std::errc())
    fail("the dtype is '{:.40}'; expected a code such as f2", code);
  switch (code[0]) {
    case 'f':
      return {{Kind::real, size}};
    case 'i':
      return {{Kind::integer, size}};
    case 'u':
      return {{Kind::natural, size}};
    case 'b':
      return {{Kind::boolean, size}};
    case 'U':
      return {.type = {Kind::other, std::size_t{4} * size}, .is_text = true};
    default:
      return {{Kind::other, size}};
  }
}

NdArray make_array(Heap& heap, const NumpyDtype& dtype, Shape shape, Blob data, bool fortran) {
  if (fortran) std::ranges::reverse(shape);
  if (dtype.big_endian && dtype.type.is_number()) {
    heap.charge(data.bytes.size());
    Bytes swapped(data.bytes.begin(), data.bytes.end());
    for (std::size_t at = 0; at + dtype.type.size <= swapped.size(); at += dtype.type.size)
      std::ranges::reverse(std::span(swapped).subspan(at, dtype.type.size));
    data = Blob::owning(std::move(swapped));
  }
  NdArray array(dtype.type, shape, data);
  if (!fortran) return array;
  Shape axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return array.permuted(axes);
}

// (buffer, dtype, shape, order[, axes]), where order K is a transposed row-major array.
NdArray from_buffer(Heap& heap, const List& arguments) {
  const std::string_view order = item(arguments, 3).as<Text>("an order").view();
  NdArray array = make_array(heap, arguments[1]->as<NumpyDtype>("a dtype"), to_shape(*arguments[2]),
                             arguments[0]->as<Blob>("an array's bytes"), order == "F");
  if (order != "K" || arguments.size() < 5) return array;
  const Shape axes = to_shape(*arguments[4]);
  Shape all(array.shape().size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(axes, all))
    fail("the order of axes is {}; expected each of {} once", to_string(axes), to_string(all));
  return array.permuted(axes);
}

// ([version,] shape, dtype, is Fortran, bytes). An array of objects has a list for bytes.
void fill_array(Heap& heap, Value& target, const List& state) {
  const std::size_t first = state.size() == 4 ? 0 : 1;
  Value& data = item(state, first + 3);
  if (data.get_if<List>() != nullptr) {
    heap.charge(std::span(*data.get_if<List>()).size_bytes());
    target = data;
    return;
  }
  target.content =
      make_array(heap, state[first + 1]->as<NumpyDtype>("a dtype"), to_shape(*state[first]),
                 data.as<Blob>("an array's bytes"), state[first + 2]->as<bool>("True or False"));
}

Value* make_scalar(Heap& heap, const List& arguments) {
  const Blob& data = item(arguments, 1).as<Blob>("a scalar's bytes");
  const NumpyDtype& dtype = arguments[0]->as<NumpyDtype>("a dtype");
  if (!dtype.is_text) return heap.make(make_array(heap, dtype, {}, data, false));
  heap.charge(data.bytes.size());
  const std::string text =
      to_utf8(data.bytes, dtype.big_endian ? Encoding::utf32be : Encoding::utf32le);
  return heap.make(Text{Blob::owning(Bytes(text.begin(), text.end()))});
}

// (storage, offset, shape, strides, ...)
NdArray make_tensor(const List& arguments) {
  const Shape strides = to_shape(item(arguments, 3));
  const auto& [type, data] = arguments[0]->as<Storage>("a storage");
  const std::size_t offset = to_size(*arguments[1]);
  check_range("a tensor's offset", offset, 0, data.bytes.size() / type.size);
  return {type, to_shape(*arguments[2]), strides,
          data.share(data.bytes.subspan(offset * type.size))};
}

}  // namespace

Global find_global(std::string_view module, std::string_view name) {
  std::string modern(module == "__builtin__" ? "builtins" : module.substr(0, 100));
  if (modern.starts_with("numpy.core.")) modern.insert(6, "_");
  const std::string full = fmt::format("{}.{:.100}", modern, name);
  const auto* known = std::ranges::find(kKnown, full, &Known::name);
  if (known != std::end(kKnown)) return {full, known->meaning, known->type};
  if (names_float_type(module, name)) return {full, Meaning::type};
  fail(
      "names {:.100}.{:.100}; expected only plain data and the arrays of NumPy, JAX or PyTorch "
      "(nothing in the file was run)",
      module, name);
}

Value* call(Heap& heap, const Global& function, const List& arguments) {
  switch (function.meaning) {
    case Meaning::mapping:
      return copy_argument<Dict>(heap, arguments);
    case Meaning::sequence:
      return copy_argument<List>(heap, arguments);
    case Meaning::bytes:
      return heap.make(make_bytes(heap, arguments));
    case Meaning::numpy_empty:
      return heap.make(NdArray({}, {0}, {}));
    case Meaning::numpy_from_buffer:
      return heap.make(from_buffer(heap, arguments));
    case Meaning::numpy_dtype:
      return heap.make(make_dtype(item(arguments, 0)));
    case Meaning::numpy_scalar:
      return make_scalar(heap, arguments);
    case Meaning::jax_array: {  // (NumPy's function, its arguments, the array's state, ...)
      Value* array = heap.make(None{});
      fill_array(heap, *array, item(arguments, 2).as<List>("an array's state"));
      return array;
    }
    case Meaning::torch_tensor:
      return heap.make(make_tensor(arguments));
    case Meaning::torch_parameter:
      return &item(arguments, 0);
    case Meaning::type:
      break;
  }
  fail("calls {}; expected it only as the name of a type", function.name);
}

void set_state(Heap& heap, Value& target, Value& state) {
  if (target.get_if<Dict>() != nullptr) return;  // the attributes of PyTorch's state_dict
  const List& fields = state.as<List>("the state of an array or a dtype");
  if (target.get_if<NdArray>() != nullptr) return fill_array(heap, target, fields);
  target.as<NumpyDtype>("an array or a dtype").big_endian =
      item(fields, 1).as<Text>("a byte order").view() == ">";
}

}  // namespace needle::pickle
