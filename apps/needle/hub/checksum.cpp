// SHA-1 and SHA-256 as in FIPS 180-4. Linking a library for them would slow every command's start.
#include "hub/checksum.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace needle::cli::hub {
namespace {

using Word = std::uint32_t;

constexpr std::size_t kBlockBytes = 64;
constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

// A block's 16 big-endian words, with room for those derived from them.
template <std::size_t Rounds>
std::array<Word, Rounds> start_schedule(ByteSpan block) {
  std::array<Word, Rounds> w{};
  for (std::size_t i = 0; i < kBlockBytes; ++i) w[i / 4] = w[i / 4] << 8 | block[i];
  return w;
}

Word choose(Word x, Word y, Word z) { return (x & y) | (~x & z); }
Word majority(Word x, Word y, Word z) { return (x & y) | (x & z) | (y & z); }

struct Sha1 {
  std::array<Word, 5> state{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};

  std::array<Word, 5> rounds(ByteSpan block) const {
    auto w = start_schedule<80>(block);
    auto [a, b, c, d, e] = state;
    for (std::size_t t = 0; t < w.size(); ++t) {
      if (t >= 16) w[t] = std::rotl(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
      const Word mixed = t < 20   ? choose(b, c, d) + 0x5A827999
                         : t < 40 ? (b ^ c ^ d) + 0x6ED9EBA1
                         : t < 60 ? majority(b, c, d) + 0x8F1BBCDC
                                  : (b ^ c ^ d) + 0xCA62C1D6;
      const Word next = std::rotl(a, 5) + mixed + e + w[t];
      e = d, d = c, c = std::rotl(b, 30), b = a, a = next;
    }
    return {a, b, c, d, e};
  }
};

// The first 32 bits after the point, of the `degree`th roots of the first primes.
template <std::size_t Count>
std::array<Word, Count> prime_root_fractions(int degree) {
  std::array<Word, Count> fractions{};
  for (std::size_t n = 2, found = 0; found < Count; ++n) {
    std::size_t factor = 2;
    while (n % factor != 0) ++factor;
    if (factor < n) continue;
    const double root = std::pow(static_cast<double>(n), 1.0 / degree);
    fractions[found++] = static_cast<Word>(std::ldexp(root - std::floor(root), 32));
  }
  return fractions;
}

struct Sha256 {
  std::array<Word, 8> state = prime_root_fractions<8>(2);
  std::array<Word, 64> constants = prime_root_fractions<64>(3);

  std::array<Word, 8> rounds(ByteSpan block) const {
    using std::rotr;
    auto w = start_schedule<64>(block);
    auto [a, b, c, d, e, f, g, h] = state;
    for (std::size_t t = 0; t < w.size(); ++t) {
      if (t >= 16) {
        const Word x = w[t - 15];
        const Word y = w[t - 2];
        w[t] = w[t - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[t - 7] +
               (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
      }
      const Word t1 =
          h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + choose(e, f, g) + constants[t] + w[t];
      const Word t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + majority(a, b, c);
      h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    return {a, b, c, d, e, f, g, h};
  }
};

// The digest of `header`, which is shorter than a block, followed by `content`.
template <typename Hash>
std::string hex_digest(std::string_view header, ByteSpan content) {
  Hash hash;
  const auto absorb_blocks = [&hash](ByteSpan bytes) {
    for (; bytes.size() >= kBlockBytes; bytes = bytes.subspan(kBlockBytes)) {
      const auto sums = hash.rounds(bytes);
      for (std::size_t i = 0; i < sums.size(); ++i) hash.state[i] += sums[i];
    }
    return Bytes(bytes.begin(), bytes.end());
  };

  const std::uint64_t bits = 8 * (header.size() + content.size());
  const std::size_t in_first_block = std::min(kBlockBytes - header.size(), content.size());
  Bytes rest(header.begin(), header.end());
  append_bytes(rest, content.first(in_first_block));
  rest = absorb_blocks(rest);
  append_bytes(rest, absorb_blocks(content.subspan(in_first_block)));

  rest.push_back(0x80);
  while (rest.size() % kBlockBytes != kBlockBytes - sizeof bits) rest.push_back(0);
  for (int shift = 56; shift >= 0; shift -= 8)
    rest.push_back(static_cast<std::uint8_t>(bits >> shift));
  absorb_blocks(rest);

  std::string hex;
  for (const Word word : hash.state) hex += fmt::format("{:08x}", word);
  return hex;
}

}  // namespace

std::optional<Checksum> Checksum::from_etag(std::string_view etag) {
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  std::string hex(etag);
  std::erase(hex, '"');
  if (hex.size() != kSha1Digits && hex.size() != kSha256Digits) return std::nullopt;
  if (hex.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  return Checksum(hex);
}

Checksum Checksum::of(ByteSpan content) const {
  if (hex_.size() == kSha256Digits) return Checksum(hex_digest<Sha256>("", content));
  return Checksum(hex_digest<Sha1>(fmt::format("blob {}", content.size()) + '\0', content));
}

}  // namespace needle::cli::hub
