#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "needle/formats/bytes.h"

namespace needle {

// Most significant byte first.
using Digest = std::array<std::uint8_t, 16>;

// As `xxhsum -H2` prints it.
std::string to_hex(const Digest& digest);

// XXH3's 128 bits, of the pieces end to end. It guards against accidents, not against forgery.
Digest digest_of(std::span<const ByteSpan> pieces);
inline Digest digest_of(ByteSpan bytes) { return digest_of(std::span(&bytes, 1)); }

// The same for a file. If it is mapped, none of it becomes resident.
Digest digest_of(const Blob& file);

// The CRC-32 of zip, gzip and PNG.
std::uint32_t crc32(ByteSpan bytes);

}  // namespace needle
