#include "needle/formats/digest.h"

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
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(&state_));
    return std::to_array(canonical.digest);
  }

 private:
  XXH3_state_t state_{};
};

}  // namespace

std::string to_hex(const Digest& digest) {
  std::string text;
  for (const std::uint8_t byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

Digest digest_of(std::span<const ByteSpan> pieces) {
  Hasher hasher;
  for (const ByteSpan piece : pieces) hasher.add(piece);
  return hasher.digest();
}

Digest digest_of(const Blob& file) {
  Hasher hasher;
  read_in_pieces(file, [&](ByteSpan piece) { hasher.add(piece); });
  return hasher.digest();
}

std::uint32_t crc32(ByteSpan bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace needle
