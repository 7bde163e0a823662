// The two checksums that Hugging Face gives as ETags: SHA-256 for a large file, and Git's blob id
// (SHA-1 of a short header and the content) for a small one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"

namespace needle::hub {

std::string sha256(ByteSpan content);  // in hexadecimal

class Checksum {
 public:
  // Empty unless `etag` is 40 or 64 hexadecimal digits, which may be quoted and marked weak.
  static std::optional<Checksum> from_etag(std::string_view etag);

  // The checksum of this kind that `content` has.
  Checksum of(ByteSpan content) const;

  const std::string& hex() const { return hex_; }
  bool operator==(const Checksum&) const = default;

 private:
  explicit Checksum(std::string hex) : hex_(std::move(hex)) {}

  std::string hex_;
};

}  // namespace needle::hub
