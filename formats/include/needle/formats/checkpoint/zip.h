// Zip files whose members are stored, not compressed, as torch.save writes them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "needle/formats/bytes.h"

namespace needle {

// Points into the file.
struct ZipMember {
  std::string_view name;
  ByteSpan bytes;
  std::uint32_t crc;  // as the directory claims it
};

// Reads Zip64 too. A compressed or encrypted member is an Error.
std::vector<ZipMember> read_zip(ByteSpan file);

// An Error unless the bytes have their checksum. PyTorch can be told to write 0 for it.
void check_crc(const ZipMember& member);

}  // namespace needle
