// The fixed fields at the start of an archive.
#pragma once

#include <cstddef>
#include <cstdint>

#include "needle/formats/bytes.h"
#include "needle/formats/geometry.h"

namespace needle {

class Json;

inline constexpr std::uint32_t kRetiredTag = 0x05E12A82;  // had no geometry
inline constexpr std::uint32_t kGeneration2Tag = 0x05E12A83;
inline constexpr std::uint32_t kGeneration3Tag = 0x05E12A84;
// Tags count up. The rest, as far as this one, are taken to be of generations to come.
inline constexpr std::uint32_t kLastFutureTag = 0x05E12AFF;

// The levels for 2, 3 and 4 bits, end to end.
inline constexpr std::size_t kCodebookLevels = 4 + 8 + 16;

struct Header {
  Geometry geometry;
  std::size_t tensors = 0;
  std::size_t codebook_len = kCodebookLevels;
};

// The geometry is as the file has it, not yet validated.
Header read_header(ByteReader& reader);

void append_header(Bytes& out, Header header);

// Each field under its name in docs/format.md.
Json header_to_json(Header header);

}  // namespace needle
