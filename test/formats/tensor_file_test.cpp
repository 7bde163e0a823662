// Containers that no library would write. Those that libraries do write are in test/cli.
#include "needle/formats/checkpoint/tensor_file.h"

#include <numeric>

#include "support/catch.h"

namespace needle {
namespace {

using namespace std::string_literals;
using Refusal = std::pair<std::string, const char*>;

TensorFile parse(const std::string& bytes) {
  return TensorFile::parse(Blob::owning(Bytes(bytes.begin(), bytes.end())), "a checkpoint");
}

// {"a": value}
std::string pickled(const std::string& value) { return "\x80\x04}\x8c\1a" + value + "s."; }

std::string safetensors(const std::string& header, std::size_t data_bytes) {
  Bytes length;
  append_value(length, std::uint64_t{header.size()});
  return std::string(text_of(length)) + header + std::string(data_bytes, '\0');
}

std::string entry(std::string_view name, std::string_view shape, std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"F16","shape":{},"data_offsets":{}}})", name, shape,
                     offsets);
}

TEST_CASE("a pickle's numbers") {
  const TensorFile file =
      parse(pickled("(J\xFF\xFF\xFF\xFFM\0\1\x8a\0\x8a\5\0\0\0\0\xFFG\x3F\xF8\0\0\0\0\0\0\x88Nt"s));
  CHECK(file.metadata.dump() == R"({"a":[-1,256,0,-4294967296,1.5,true,null]})");
}

TEST_CASE("a malformed pickle is refused") {
  std::string doubling = "N\x94";
  for (int i = 0; i < 50; ++i) doubling += "2\x86";
  for (const auto& [bytes, mention] : {
           Refusal{"\x80\x04.", "the stack has 0 values"},
           {"\x80\x04}..", "follow the end"},
           {pickled("]\x94h\0a"s), "holds itself"},
           {pickled(doubling), "many times the file's size"},
           {pickled("h\7"), "recalls value 7"},
           {pickled("Nr\xFF\xFF\xFF\xFF"), "memo index"},
           {pickled("\x8e\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), "cut off"},
           {pickled("t"), "no mark"},
           {pickled("N)R"), "expected a function"},
           {pickled("cbuiltins\neval\n"), "names builtins.eval"},
           {pickled("(iposix\nmkdir\n"), "names posix.mkdir"},
           {pickled("cnumpy\nndarray\n)R"), "calls numpy.ndarray"},
           {pickled("c_codecs\nencode\n\x8c\2\xC4\x80\x8c\6latin1\x86R"), "Latin-1"},
           {pickled("\x97"), "out of band"},
           {pickled("(NNNtQ"), "outside the pickle"},
           {pickled("\x82\1"), "opcode 0x82"},
       })
    CHECK_THROWS_WITH(parse(bytes), mentions(mention));
}

TEST_CASE("a malformed safetensors file is refused") {
  const std::string first = "{" + entry("a/b", "[2]", "[0,4]");
  CHECK(parse(safetensors(first + "}", 4)).find("a/b")->shape() == Shape{2});
  for (const auto& [bytes, mention] : {
           Refusal{safetensors(first + "}", 3), "cut off"},
           {safetensors(first + "}", 5), "1 bytes follow"},
           {safetensors(first, 4), "header: line 1"},
           {safetensors(first + "," + entry("c", "[2]", "[2,6]") + "}", 6), "starts at byte 2"},
           {safetensors(first + "," + entry("a.b", "[2]", "[4,8]") + "}", 8), "two tensors"},
           {safetensors("{" + entry("a", "[3]", "[0,4]") + "}", 4), "has 4 bytes"},
           {safetensors("{" + entry("a", "[-2]", "[0,4]") + "}", 4), "shape: found -2"},
           {safetensors("{" + entry("a", "[2]", "[4,0]") + "}", 4), "data_offsets"},
           {safetensors("{" + entry("a", "[4294967296,4294967296]", "[0,0]") + "}", 0), "too many"},
           {safetensors(R"({"a":{"dtype":"Q4","shape":[],"data_offsets":[0,0]}})", 0), "Q4"},
       })
    CHECK_THROWS_WITH(parse(bytes), mentions(mention));
}

std::vector<double> numbers(const NdArray& array) {
  std::vector<double> values(array.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = array.number(i);
  return values;
}

TEST_CASE("views of an array") {
  using Numbers = std::vector<double>;
  std::vector<float> values(12);
  std::iota(values.begin(), values.end(), 0.0F);
  const NdArray array = NdArray::of_floats({2, 2, 3}, values);
  CHECK(numbers(array[1].transposed()) == Numbers{6, 9, 7, 10, 8, 11});
  CHECK(numbers(array.permuted(Shape{2, 0, 1})[2]) == Numbers{2, 5, 8, 11});
  CHECK(numbers(array.take(2, Shape{2, 0})) == Numbers{2, 0, 5, 3, 8, 6, 11, 9});
  CHECK(describe_index(array.shape(), 10) == "[1, 1, 1]");
}

TEST_CASE("strides stay within the storage") {
  const Blob storage = Blob::owning(Bytes(24));
  CHECK(NdArray(kFloat32, {2, 3}, {1, 2}, storage).rows() == 2);
  CHECK(NdArray(kFloat32, {100}, {0}, storage).size() == 100);
  for (const Shape& strides :
       {Shape{1, 3}, Shape{1}, Shape{SIZE_MAX, 1}, Shape{1, SIZE_MAX / 2 + 1}})
    CHECK_THROWS_AS(NdArray(kFloat32, {2, 3}, strides, storage), Error);
  CHECK_THROWS_AS(NdArray(kFloat32, {1 << 30}, {0}, storage), Error);
}

}  // namespace
}  // namespace needle
