#include "checksum.h"

#include <array>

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
  std::array<char, SHA1_DIGEST_STRING_LENGTH> hex{};
  return SHA1End(&context, hex.data());
}

}  // namespace

std::string sha256(ByteSpan content) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> hex{};
  return SHA256Data(content.data(), content.size(), hex.data());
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
