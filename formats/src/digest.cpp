#include "needle/formats/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zlib.h>

namespace needle {

Digest digest_of(std::span<const ByteSpan> pieces) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const ByteSpan piece : pieces) XXH3_128bits_update(&state, piece.data(), piece.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.high64, hash.low64};
}

std::uint32_t crc32(ByteSpan bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace needle
