#include "needle/formats/digest.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zlib.h>

#include "needle/formats/io/file.h"

namespace needle {
namespace {

class Hasher {
 public:
  Hasher() { XXH3_128bits_reset(&state_); }

  void add(ByteSpan bytes) { XXH3_128bits_update(&state_, bytes.data(), bytes.size()); }

  Digest digest() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return {hash.high64, hash.low64};
  }

 private:
  XXH3_state_t state_{};
};

}  // namespace

Digest digest_of(std::span<const ByteSpan> pieces) {
  Hasher hasher;
  for (const ByteSpan piece : pieces) hasher.add(piece);
  return hasher.digest();
}

Digest digest_of(const Blob& file) {
  constexpr std::size_t kPieceBytes = std::size_t{2} << 20;
  Hasher hasher;
  for (std::size_t done = 0; done < file.bytes.size(); done += kPieceBytes) {
    const ByteSpan piece = file.bytes.subspan(done, std::min(kPieceBytes, file.bytes.size() - done));
    hasher.add(piece);
    release_pages(file.share(file.bytes.first(done + piece.size())));
  }
  return hasher.digest();
}

std::uint32_t crc32(ByteSpan bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace needle
