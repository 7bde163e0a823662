// A tool list stored after an archive's last tensor, where other readers never look:
// "NDLTOOLS", u32 version, u32 length, the JSON text, and the CRC-32 of all that.
#pragma once

#include <string_view>

#include "needle/formats/bytes.h"

namespace needle {

Bytes make_trailer(std::string_view tools);

// `bytes` is everything after the last tensor. The result points into it.
std::string_view read_trailer(ByteSpan bytes);

}  // namespace needle
