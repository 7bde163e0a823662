#include "checksum.h"

#include <array>

#include <fmt/ranges.h>
#include <sha1.h>
#include <sha2.h>

namespace needle::hub {
namespace {

constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

std::string git_blob_id(ByteSpan content) {
  const std::string header = fmt::format("blob {}", content.size()) + '\0';
  SHA1_CTX context;
  SHA1Init(&context);
  SHA1Update(&context, bytes_of(header).data(), header.size());
  if (!content.empty()) SHA1Update(&context, content.data(), content.size());
  std::array<std::uint8_t, SHA1_DIGEST_LENGTH> digest{};
  SHA1Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::string sha256(ByteSpan content) {
  SHA2_CTX context;
  SHA256Init(&context);
  SHA256Update(&context, content.data(), content.size());
  std::array<std::uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::optional<Checksum> Checksum::from_etag(std::string_view etag) {
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  std::string hex(etag);
  std::erase(hex, '"');
  if (hex.size() != kSha1Digits && hex.size() != kSha256Digits) return std::nullopt;
  if (hex.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  return Checksum(hex);
}

Checksum Checksum::of(ByteSpan content) const {
  return Checksum(hex_.size() == kSha256Digits ? sha256(content) : git_blob_id(content));
}

}  // namespace needle::hub
