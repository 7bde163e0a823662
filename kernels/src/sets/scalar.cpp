// For any CPU: the compiler's generic vectors, which it maps to whatever registers there are.
#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 4;
constexpr std::size_t kDotTiles = 1;
constexpr std::size_t kDotChains = 1;
constexpr std::size_t kSweepSums = 8;
constexpr std::size_t kSweepUnroll = 1;

// Two such levels times 127 fit in 16 bits.
constexpr int kLevelLimit = 127;
constexpr bool kUnsignedLevels = false;

using U64 = std::uint64_t __attribute__((vector_size(16)));
using I16 = std::int16_t __attribute__((vector_size(16)));

template <typename Vector>
Vector in_place(Vector vector) {
  return vector;
}

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

F32 load_halves(const std::uint16_t* from) {
  I32 halves{};
  for (std::size_t i = 0; i < kWidth; ++i) halves[i] = static_cast<std::int16_t>(from[i]);
  return halves_to_floats(halves);
}

I32 lookup(I32 table, I32 indices) {
  std::uint8_t entries[16];
  __builtin_memcpy(entries, &table, sizeof entries);
  const auto eight = [&](std::uint64_t places) {
    std::uint64_t found = 0;
    for (unsigned bit = 0; bit < 64; bit += 8)
      found |= std::uint64_t{entries[places >> bit & 0xFF]} << bit;
    return found;
  };
  const auto halves = reinterpret_cast<U64>(indices);
  return reinterpret_cast<I32>(U64{eight(halves[0]), eight(halves[1])});
}

I32 add_halves(I32 halves) { return (halves << 16 >> 16) + (halves >> 16); }

using Input = std::int8_t;

void store_inputs(Input* to, const I32 (&run)[4]) {
  for (std::size_t i = 0; i < 16; ++i) to[i] = static_cast<Input>(run[i / kWidth][i % kWidth]);
}

I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  for (std::size_t k = 0; k < 4; ++k) {
    std::int32_t four = 0;
    __builtin_memcpy(&four, inputs + 4 * k, sizeof four);
    const auto x = reinterpret_cast<I16>(I32{} + four);
    const auto w = reinterpret_cast<I16>(levels[k]);
    sums += add_halves(reinterpret_cast<I32>((w << 8 >> 8) * (x << 8 >> 8) + (w >> 8) * (x >> 8)));
  }
  return sums;
}

// Attention multiplies floats, which more processors can do in vectors than 32-bit integers.
constexpr std::size_t kRun = 2;
using RunSums = F32;

struct Runs {
  F32 first;
  F32 second;
};

Runs load_runs(const std::uint8_t* from) {
  std::uint64_t bytes = 0;
  __builtin_memcpy(&bytes, from, sizeof bytes);
  const auto pairs = reinterpret_cast<U16>(U64{bytes, 0});
  const auto twice =
      reinterpret_cast<I32>(__builtin_shufflevector(pairs, pairs, 0, 0, 1, 1, 2, 2, 3, 3));
  return {__builtin_convertvector(twice << 24 >> 24, F32),
          __builtin_convertvector(twice >> 24, F32)};
}

RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  return sums + (runs.first * static_cast<float>(factors[0]) +
                 runs.second * static_cast<float>(factors[1]));
}

I32 finish(RunSums sums) { return __builtin_convertvector(sums, I32); }

void store_factors(std::int16_t* to, I32 vector) {
  for (std::size_t i = 0; i < kWidth; ++i) to[i] = static_cast<std::int16_t>(vector[i]);
}

}  // namespace
}  // namespace needle::kernels

#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

// With no byte shuffle, choosing among four levels is quicker than looking them up.
class ChosenLevels : public DotProduct<2> {
 public:
  ChosenLevels(const PackedMatrix& matrix, const QuantizedRows& input) : DotProduct(matrix, input) {
    for (size_t code = 0; code < 4; ++code) levels_[code] = U8{} + matrix.levels[code];
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): only this type is ever called
  I32 unpack(I32 codes, size_t field) const {
    const auto bits = reinterpret_cast<U8>(codes >> 2 * field);
    const auto is_even = (bits & 1) == 0;
    return reinterpret_cast<I32>((bits & 2) == 0 ? (is_even ? levels_[0] : levels_[1])
                                                 : (is_even ? levels_[2] : levels_[3]));
  }

 private:
  U8 levels_[4];
};

}  // namespace

constinit const KernelSet kScalar = kernel_set<ChosenLevels>("scalar");

}  // namespace needle::kernels
