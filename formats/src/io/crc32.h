#pragma once

#include <cstdint>

#include "needle/formats/bytes.h"

namespace needle {

// The CRC-32 of zip, gzip and PNG.
std::uint32_t crc32(ByteSpan bytes);

}  // namespace needle
