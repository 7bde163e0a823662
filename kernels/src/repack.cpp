#include "repack.h"

#include <cstring>
#include <utility>

namespace needle::kernels {
namespace {

// 128 bits, which every processor's compiler can handle.
using Quad = std::uint32_t __attribute__((vector_size(16)));

// A bit's place in a word is a number of five binary digits. This moves each bit to the place that
// has digits Low and High exchanged. Doing it twice changes nothing.
template <unsigned Low, unsigned High, typename Word>
Word exchange_digits(Word word) {
  constexpr unsigned kDistance = (1U << High) - (1U << Low);
  constexpr std::uint32_t kMovingUp = [] {
    std::uint32_t mask = 0;
    for (unsigned place = 0; place < 32; ++place)
      mask |= (place >> Low & ~place >> High & 1) << place;
    return mask;
  }();
  const Word difference = (word >> kDistance ^ word) & kMovingUp;
  return word ^ difference ^ difference << kDistance;
}

// A tile's vectors hold a Piece of each row, with its bits moved by two such exchanges.
template <typename PieceType, unsigned A, unsigned B, unsigned C, unsigned D>
struct Layout {
  using Piece = PieceType;
  static constexpr std::size_t kPieces = sizeof(Quad) / sizeof(Piece);

  static Quad arrange(Quad codes) { return exchange_digits<C, D>(exchange_digits<A, B>(codes)); }
  static Piece restore(std::uint32_t piece) {
    return static_cast<Piece>(exchange_digits<A, B>(exchange_digits<C, D>(piece)));
  }
};

// With two_bits, a word's codes 0 to 15 go from lying in order to byte b holding codes b, b + 4,
// b + 8 and b + 12. One shift and mask then gives four neighbours, a byte each. four_bits does the
// same with codes b and b + 4. With signs, each nibble gets one of the two bits of four neighbours.
template <typename Use>
void with_layout(Coding coding, Use use) {
  if (coding == Coding::two_bits) use(Layout<std::uint32_t, 1, 3, 2, 4>());
  if (coding == Coding::four_bits) use(Layout<std::uint32_t, 3, 4, 2, 3>());
  if (coding == Coding::signs) use(Layout<std::uint16_t, 0, 3, 0, 2>());
  if (coding == Coding::wide_signs) use(Layout<std::uint32_t, 0, 3, 0, 2>());
}

// Interleaves the pieces of the lower or the upper halves of a and b.
template <typename Piece, std::size_t Half, std::size_t... Index>
Quad zip(Quad a, Quad b, std::index_sequence<Index...> /*pieces*/) {
  // NOLINTNEXTLINE(modernize-use-using): GCC would ignore the attribute on an alias
  typedef Piece Pieces __attribute__((vector_size(sizeof(Quad))));
  constexpr std::size_t kCount = sizeof...(Index);
  return reinterpret_cast<Quad>(
      __builtin_shufflevector(reinterpret_cast<Pieces>(a), reinterpret_cast<Pieces>(b),
                              ((Half * kCount + Index) / 2 + Index % 2 * kCount)...));
}

template <typename Piece, std::size_t Count>
void transpose(Quad (&quads)[Count]) {
  for (std::size_t round = 1; round < Count; round *= 2) {
    Quad zipped[Count];
    for (std::size_t i = 0; i < Count / 2; ++i) {
      zipped[2 * i] =
          zip<Piece, 0>(quads[i], quads[i + Count / 2], std::make_index_sequence<Count>());
      zipped[2 * i + 1] =
          zip<Piece, 1>(quads[i], quads[i + Count / 2], std::make_index_sequence<Count>());
    }
    for (std::size_t i = 0; i < Count; ++i) quads[i] = zipped[i];
  }
}

}  // namespace

void pack_tile(const TileShape& shape, const std::uint8_t* rows, std::uint8_t* tile) {
  with_layout(shape.coding, [=, lanes = shape.lanes, stride = shape.row_bytes]<typename L>(L) {
    constexpr std::size_t kLead = 8192;
    const std::uint8_t* ahead = rows + kLead;
    const std::size_t parts = lanes / 4;
    for (std::size_t part = 0; part < parts; ++part) {
      for (std::size_t byte = 0; byte < stride; byte += sizeof(Quad)) {
        // The processor's own prefetcher does not follow rows that are read side by side.
        for (std::size_t line = 0; line < L::kPieces * sizeof(Quad); line += 64, ahead += 64)
          __builtin_prefetch(ahead);
        Quad quads[L::kPieces];
        for (std::size_t i = 0; i < L::kPieces; ++i) {
          const std::size_t row = i / 4 * lanes + 4 * part + i % 4;
          std::memcpy(&quads[i], rows + row * stride + byte, sizeof(Quad));
        }
        transpose<typename L::Piece>(quads);
        for (std::size_t i = 0; i < L::kPieces; ++i) {
          const Quad arranged = L::arrange(quads[i]);
          const std::size_t vector = byte / sizeof(typename L::Piece) + i;
          std::memcpy(tile + (vector * parts + part) * sizeof(Quad), &arranged, sizeof(Quad));
        }
      }
    }
  });
}

void unpack_row(const TileShape& shape, const std::uint8_t* tile, std::size_t row,
                std::uint8_t* out) {
  with_layout(shape.coding, [&]<typename L>(L) {
    typename L::Piece piece = 0;
    const std::size_t part = row % shape.lanes / 4;
    const std::uint8_t* from =
        tile + part * sizeof(Quad) + (row / shape.lanes * 4 + row % 4) * sizeof piece;
    for (std::size_t byte = 0; byte < shape.row_bytes;
         byte += sizeof piece, from += 4 * shape.lanes) {
      std::memcpy(&piece, from, sizeof piece);
      piece = L::restore(piece);
      std::memcpy(out + byte, &piece, sizeof piece);
    }
  });
}

}  // namespace needle::kernels
