// A .cact archive, checked once when it is opened. Whoever holds one can trust every size in it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "needle/formats/bytes.h"
#include "needle/formats/cact/trailer.h"
#include "needle/formats/digest.h"
#include "needle/formats/directory.h"
#include "needle/formats/geometry.h"
#include "needle/formats/layout.h"

namespace needle {

// Copies share the bytes, and every view below lives as long as any copy. Opening checks the
// digest, if there is one, but no values: a weight may still be NaN, and a ternary tensor may hold
// the unused code.
class Archive {
 public:
  // `float32` is a checkpoint held in memory: the same tensors, each of dtype f32. No file is so.
  enum class Weights { packed, float32 };

  static Archive parse(Blob blob, Weights weights = Weights::packed);

  // Maps the file. Errors name it.
  static Archive open(const std::filesystem::path& path);

  // Leaves the digest to expect_intact(), so that another thread may compute it meanwhile. Loading
  // a model calls that.
  static Archive parse_unverified(Blob blob, Weights weights = Weights::packed);

  // An Error if the trailer has a digest, and it is not that of the bytes.
  void expect_intact() const;

  // An Error if the mapped file has been overwritten in place. Its weights may then be anything, so
  // call this after computing from them and before using the result. Nothing else depends on the
  // file once it is open: the header, tokenizer, permutations and tools are copies.
  void expect_unchanged() const;

  // The same archive with all of its bytes in memory, for a process that must outlast any change to
  // the file.
  Archive in_memory() const;

  const Geometry& geometry() const;
  Weights weights() const;

  // The 28 levels for 2, 3 and 4 bits, each set ascending.
  std::span<const float> codebooks() const;

  // In file order.
  std::span<const Tensor> tensors() const;

  // `index` is a layer, a site or a head's code. The geometry and heads say which tensors exist.
  // The values of hada_p1 and hada_p2 are whole numbers below hada_n.
  const Tensor& tensor(Role role, std::size_t index = 0) const;

  // In code order.
  std::span<const Head> heads() const;

  // For Tokenizer, which checks the rest of it. It has at most `vocab` pieces.
  std::optional<Blob> tokenizer() const;

  // An archive without one has an empty trailer, of version 0.
  const Trailer& trailer() const;
  std::uint32_t trailer_version() const;
  bool stores_digest() const;

  // The tool list in the trailer, as JSON text.
  std::optional<std::string_view> tools() const { return trailer().tools; }

  // A copy in memory, with this trailer in place of any that it has.
  Archive with_trailer(const Trailer& trailer) const;

  ByteSpan bytes() const;
  ByteSpan body() const;  // all before the trailer

  // Of all the bytes but a stored digest. It is computed once, by whichever thread asks first.
  const Digest& digest() const;

  // For bytes that will not be read again soon: if the file is mapped, they cease to be resident.
  void release_pages(ByteSpan part) const;

  // For a tensor that is read where it lies: see the function of this name in file.h.
  void expect_scattered_reads(ByteSpan part) const;

 private:
  struct Content;
  static Archive read(Blob blob, Weights weights);
  explicit Archive(std::shared_ptr<const Content> content) : content_(std::move(content)) {}

  std::shared_ptr<const Content> content_;
};

}  // namespace needle
