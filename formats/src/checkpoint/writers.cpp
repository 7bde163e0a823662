#include "needle/formats/checkpoint/writers.h"

#include <algorithm>
#include <array>
#include <string>

namespace needle {
namespace {

// Protocol 3. The opcodes are named as in Python's pickletools.
class PickleWriter {
 public:
  static constexpr char kMark = '(', kEmptyDict = '}', kSetItems = 'u', kTuple = 't', kReduce = 'R',
                        kBuild = 'b', kNone = 'N', kFalse = '\x89', kStop = '.';

  PickleWriter() { append_bytes(out_, bytes_of("\x80\x03")); }

  PickleWriter& op(char code) {
    append_value(out_, code);
    return *this;
  }

  PickleWriter& integer(std::int64_t value) {
    constexpr char kLong1 = '\x8A';
    append_value(op(kLong1).op(sizeof value).out_, value);
    return *this;
  }

  PickleWriter& text(std::string_view value) { return counted('X', bytes_of(value)); }

  PickleWriter& setting(const Json& value) {
    if (value.is_null()) return op(kNone);
    if (value.is_string()) return text(value.as_string());
    if (value.number_spelling().find_first_of(".e") == std::string::npos)
      return integer(value.as_integer());
    auto bytes = std::bit_cast<std::array<char, 8>>(value.as_double());
    std::ranges::reverse(bytes);  // BINFLOAT is big-endian
    append_value(op('G').out_, bytes);
    return *this;
  }

  // As ndarray.__reduce__ has it: an empty array, and then its state.
  PickleWriter& array(const NamedFloats& floats) {
    global("numpy.core.multiarray\n_reconstruct\n").op(kMark).global("numpy\nndarray\n");
    op(kMark).integer(0).op(kTuple).counted('B', bytes_of("b")).op(kTuple).op(kReduce);
    op(kMark).integer(1).op(kMark);
    for (const std::size_t length : floats.shape) integer(static_cast<std::int64_t>(length));
    op(kTuple)
        .global("numpy\ndtype\n")
        .op(kMark)
        .text("f4")
        .integer(0)
        .integer(1)
        .op(kTuple)
        .op(kReduce);
    op(kMark).integer(3).text("<").op(kNone).op(kNone).op(kNone);
    integer(-1).integer(-1).integer(0).op(kTuple).op(kBuild);
    return op(kFalse).counted('B', bytes_of(floats.values)).op(kTuple).op(kBuild);
  }

  Bytes finish() { return std::move(op(kStop).out_); }

 private:
  PickleWriter& global(std::string_view lines) {
    append_bytes(op('c').out_, bytes_of(lines));
    return *this;
  }

  PickleWriter& counted(char code, ByteSpan bytes) {
    check_range("the size of an array in a pickle", bytes.size(), 0, UINT32_MAX);
    append_value(op(code).out_, static_cast<std::uint32_t>(bytes.size()));
    append_bytes(out_, bytes);
    return *this;
  }

  Bytes out_;
};

}  // namespace

Bytes make_safetensors(std::span<const NamedFloats> arrays, const Json::Object& settings) {
  Json::Object metadata;
  for (const auto& [key, value] : settings) metadata.push_back({key, value.dump()});
  Json header = Json::Object{{"__metadata__", std::move(metadata)}};
  std::size_t end = 0;
  for (const NamedFloats& array : arrays) {
    const std::size_t start = std::exchange(end, end + array.values.size_bytes());
    header.set(array.path, Json::Object{{"dtype", "F32"},
                                        {"shape", array.shape},
                                        {"data_offsets", Json::Array{start, end}}});
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');

  Bytes out;
  append_value(out, std::uint64_t{text.size()});
  append_bytes(out, bytes_of(text));
  for (const NamedFloats& array : arrays) append_bytes(out, bytes_of(array.values));
  return out;
}

Bytes make_adapter_pickle(std::span<const NamedFloats> arrays, const Json::Object& settings) {
  using P = PickleWriter;
  PickleWriter out;
  out.op(P::kEmptyDict).op(P::kMark).text("lora").op(P::kEmptyDict).op(P::kMark);
  for (std::size_t i = 0; i + 1 < arrays.size(); i += 2) {
    const std::string_view path = arrays[i].path;
    const std::size_t start = path.find('/') + 1;
    out.text(path.substr(start, path.rfind('/') - start)).op(P::kEmptyDict).op(P::kMark);
    out.text("A").array(arrays[i]).text("B").array(arrays[i + 1]).op(P::kSetItems);
  }
  out.op(P::kSetItems);
  for (const auto& [key, value] : settings) out.text(key).setting(value);
  return out.op(P::kSetItems).finish();
}

Bytes npy_header(const Shape& shape) {
  using namespace std::string_view_literals;
  constexpr std::string_view kMagicAndVersion = "\x93NUMPY\1\0"sv;
  constexpr std::size_t kAlignment = 64;

  std::string text = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::size_t length : shape) text += fmt::format("{},", length);
  text += "), }";
  const std::size_t unpadded = kMagicAndVersion.size() + sizeof(std::uint16_t) + text.size() + 1;
  text.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ');
  text += '\n';

  Bytes out;
  append_bytes(out, bytes_of(kMagicAndVersion));
  append_value(out, static_cast<std::uint16_t>(text.size()));
  append_bytes(out, bytes_of(text));
  return out;
}

}  // namespace needle
