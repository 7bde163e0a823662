#include "needle/formats/archive.h"

#include <algorithm>

#include "needle/formats/cact/archive_writer.h"
#include "needle/formats/cact/trailer.h"
#include "needle/formats/checkpoint/writers.h"
#include "needle/formats/digest.h"
#include "needle/formats/io/file.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

constexpr std::size_t kDirectory = 196 + 28 * 4;

Bytes good_archive() {
  const Blob file = map_file(test::project_path("test/data/export/gen3-ladder.cact"));
  return {file.bytes.begin(), file.bytes.end()};
}

Archive parse(Bytes bytes) { return Archive::parse(Blob::owning(std::move(bytes))); }

Bytes with_word(Bytes bytes, std::size_t offset, std::uint32_t word) {
  std::memcpy(&bytes[offset], &word, sizeof word);
  return bytes;
}

TEST_CASE("an archive cut short is refused") {
  const Bytes whole = good_archive();
  for (std::size_t kept = 0; kept < whole.size(); kept += kept < 400 ? 1 : 61)
    CHECK_THROWS_AS(Archive::parse({ByteSpan(whole).first(kept), nullptr}), Error);
}

TEST_CASE("a damaged field is refused by name") {
  const Bytes good = good_archive();
  const Archive archive = parse(good);
  struct Damage {
    std::size_t offset;
    std::uint32_t word;
    const char* mention;
  };
  for (const auto& [offset, word, mention] : {
           Damage{0, 0x05E12A82, "retired"},
           {0, 0x05E12A85, "a newer generation; this version supports generations 2"},
           {4, 3, "the directory lists 3 tensors"},
           {4, UINT32_MAX, "cut off"},
           {8, 27, "codebook_len"},
           {20, 289, "tensor 0 (embedding): the shape is [288, 16]"},
           {24, 289, "out_vocab"},
           {32, 0, "heads is 0"},
           {40, 1U << 31, "layers"},
           {44, 15, "even"},
           {56, 32, "hada_n"},
           {104, 5, "n_orders"},
           {128, 3, "site"},
           {192, 0x7FC00000, "rope_theta"},
           {200, 0x7F800000, "codebook level 1"},
           {kDirectory, 0x0201, "the dtype is 1"},
           {kDirectory + 20, 64, "the offset is 64"},
           {kDirectory + 24, 1, "cut off"},
           {kDirectory + 28, 1, "nbytes"},
           {kDirectory + 36, 24, "group size"},
           {kDirectory + 40, 6, "bits is 6"},
           {archive.tensor(Role::hada_p1).offset, 0x41800000, "below 16"},
           {archive.tensor(Role::head_manifest).offset, 0x40004200, "ascending"},
           {archive.tensor(Role::tokenizer).offset, 289, "pieces"},
       })
    CHECK_THROWS_WITH(parse(with_word(good, offset, word)), mentions(mention));
}

TEST_CASE("a speech archive is refused by name") {
  const Archive archive = parse(good_archive());
  std::vector<Tensor> tensors(archive.tensors().begin(), archive.tensors().end());
  tensors.back() = {{.dtype = Dtype::f32, .shape = {13}}};
  const ArchiveWriter writer(archive.geometry(), archive.codebooks(), tensors);
  const float magic = 3246;
  std::memcpy(writer.destination(writer.tensors().back()), &magic, sizeof magic);
  CHECK_THROWS_WITH(Archive::parse(writer.blob()), mentions("Whistle"));
}

TEST_CASE("early generation 3 heads are f16, with probes on three axes") {
  const Archive packed = parse(good_archive());
  const std::vector<Head> heads{{HeadKind::embedding, 3, 2, 8, false}};
  std::vector<Tensor> tensors;
  for (const TensorSpec& spec : tensor_layout(packed.geometry(), heads, false)) {
    const bool cq = spec.dtype == Dtype::cq;
    tensors.push_back({spec, cq ? 16U : 0U, cq ? 2U : 0U});
  }
  const ArchiveWriter writer(packed.geometry(), packed.codebooks(), tensors);
  const auto manifest = std::ranges::find(writer.tensors(), Role::head_manifest, &Tensor::role);
  writer.destination(*manifest)[1] = 0x3C;

  const Archive early = Archive::parse(writer.blob());
  REQUIRE(early.heads().size() == 1);
  CHECK_FALSE(early.heads()[0].packed);
  CHECK(early.heads()[0].queries == 2);
  CHECK(early.tensor(Role::head_probes, 1).dtype == Dtype::f16);
  CHECK(early.tensor(Role::head_probes, 1).shape == Shape{4, 3, 16});
  CHECK_FALSE(early.tokenizer());
}

TEST_CASE("any damage to a file with a digest is found") {
  Bytes whole = good_archive();
  const std::size_t start = whole.size();
  append_bytes(whole, make_trailer(whole, {.tools = R"([{"name":"a"}])",
                                           .settings = Json::Object{{"max_tools", 3}}}));
  CHECK(parse(whole).tools() == R"([{"name":"a"}])");
  CHECK(parse(whole).trailer().settings.dump() == R"({"max_tools":3})");
  for (std::size_t at = 0; at < whole.size(); at += at + 37 < start ? 37 : 1) {
    CAPTURE(at);
    Bytes damaged = whole;
    damaged[at] ^= 1;
    CHECK_THROWS_AS(parse(damaged), Error);
    damaged.resize(at + 1);
    if (at >= start) CHECK_THROWS_AS(parse(damaged), Error);
  }
}

TEST_CASE("any damage to an older trailer is found") {
  for (const char* name : {"gen3-trailer1.cact", "gen3-trailer2.cact"}) {
    const Archive archive = Archive::open(test::project_path("test/data/released") / name);
    for (std::size_t at = archive.body().size(); at < archive.bytes().size(); ++at) {
      Bytes damaged(archive.bytes().begin(), archive.bytes().end());
      damaged[at] ^= 1;
      CHECK_THROWS_AS(parse(damaged), Error);
    }
  }
}

TEST_CASE("a .npy header is padded to 64 bytes") {
  const Bytes header = npy_header({40, 768});
  REQUIRE(header.size() == 128);
  CHECK(text_of(header).starts_with(std::string_view("\x93NUMPY\1\0\x76\0{", 11)));
  CHECK(text_of(header).find("'shape': (40,768,)") != std::string_view::npos);
  CHECK(header.back() == '\n');
}

}  // namespace
}  // namespace needle
