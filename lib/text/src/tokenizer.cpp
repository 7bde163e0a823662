#include "needle/text/tokenizer.h"

#include <algorithm>
#include <charconv>

#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

constexpr std::string_view kSpace = "\xE2\x96\x81";  // U+2581, which stands for a space in pieces

std::uint8_t byte_at(std::string_view text, std::size_t i) {
  return static_cast<std::uint8_t>(text[i]);
}

// The bytes on either side of offset i, as one number.
std::size_t pair_at(std::string_view text, std::size_t i) {
  return std::size_t{byte_at(text, i - 1)} << 8 | byte_at(text, i);
}

void append_unescaped(std::string& out, std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool space = text[i] == kSpace[0] && text.substr(i).starts_with(kSpace);
    out.push_back(space ? ' ' : text[i]);
    if (space) i += kSpace.size() - 1;
  }
}

std::string escape_spaces(std::string_view text, bool prefix) {
  std::string escaped(prefix ? kSpace : "");
  escaped.reserve(text.size() + text.size() / 2);
  for (const char c : text) {
    if (c == ' ')
      escaped += kSpace;
    else
      escaped += c;
  }
  return escaped;
}

std::size_t character_length(std::string_view text, std::size_t at) {
  if (byte_at(text, at) < 0x80) return 1;
  return std::max<std::size_t>(first_code_point(text.substr(at)).length, 1);
}

}  // namespace

// Encodes one text. It first splits the text into runs, at markers and between any two bytes that
// are never neighbours in a piece. No merge could cross such a split, so the result is the same,
// and the heap of candidate merges stays small.
class Tokenizer::Encoder {
 public:
  Encoder(const Tokenizer& tokenizer, std::vector<TokenId>& out)
      : tokenizer_(tokenizer), out_(out) {}

  void encode(std::string_view text, bool markers) {
    std::size_t start = 0;
    const auto cut = [&](std::size_t at) {
      if (at > start) encode_run(text.substr(start, at - start));
      start = at;
    };
    for (std::size_t at = 0; at < text.size();) {
      const TokenId marker = markers ? tokenizer_.longest_marker(text.substr(at)) : kNone;
      if (marker != kNone) {
        cut(at);
        out_.push_back(marker);
        start = at += tokenizer_.piece(marker).text.size();
        continue;
      }
      if (at > start && !tokenizer_.joined_[pair_at(text, at)]) cut(at);
      at += character_length(text, at);
    }
    cut(text.size());
  }

 private:
  // A symbol is known by the offset of its first byte, and ends where the next one starts.
  struct Symbol {
    std::uint32_t previous;
    std::uint32_t end;  // 0 once it has been joined to the symbol before
  };

  // A pair that forms a piece. It is stale once either symbol has changed.
  struct Merge {
    float score;
    std::uint32_t left;
    std::uint32_t end;

    bool operator<(const Merge& other) const {
      return score != other.score ? score < other.score : left > other.left;
    }
  };

  void encode_run(std::string_view run) {
    const auto size = static_cast<std::uint32_t>(run.size());
    if (symbols_.size() < size) symbols_.resize(size);
    for (std::uint32_t at = 0, previous = 0; at < size; previous = at, at = symbols_[at].end) {
      symbols_[at] = {previous, at + static_cast<std::uint32_t>(character_length(run, at))};
      if (at > 0) offer(run, previous);
    }

    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::less{});
      const Merge merge = heap_.back();
      heap_.pop_back();
      const std::uint32_t right = symbols_[merge.left].end;
      if (right == 0 || right == size || symbols_[right].end != merge.end) continue;

      symbols_[merge.left].end = merge.end;
      symbols_[right].end = 0;
      if (merge.left > 0) offer(run, symbols_[merge.left].previous);
      if (merge.end < size) {
        symbols_[merge.end].previous = merge.left;
        offer(run, merge.left);
      }
    }

    for (std::uint32_t at = 0; at < size; at = symbols_[at].end)
      emit(run.substr(at, symbols_[at].end - at));
  }

  // Queues the symbol at `left` and the one after it, if they form a piece.
  void offer(std::string_view run, std::uint32_t left) {
    const std::uint32_t end = symbols_[symbols_[left].end].end;
    const TokenId id = tokenizer_.find_normal(run.substr(left, end - left));
    if (id == kNone) return;
    heap_.push_back({tokenizer_.piece(id).score, left, end});
    std::ranges::push_heap(heap_, std::less{});
  }

  void emit(std::string_view symbol) {
    const TokenId id = tokenizer_.find_normal(symbol);
    if (id != kNone) {
      out_.push_back(id);
    } else if (tokenizer_.vocabulary_.byte_fallback) {
      for (std::size_t i = 0; i < symbol.size(); ++i)
        out_.push_back(tokenizer_.byte_pieces_[byte_at(symbol, i)]);
    } else {
      out_.push_back(tokenizer_.vocabulary_.unknown);
    }
  }

  const Tokenizer& tokenizer_;
  std::vector<TokenId>& out_;
  std::vector<Symbol> symbols_;
  std::vector<Merge> heap_;
};

Tokenizer::Tokenizer(Blob blob) : blob_(std::move(blob)) {
  within("tokenizer", [&] {
    vocabulary_ = parse_tokenizer_blob(blob_.bytes);
    slots_.assign(std::bit_ceil(2 * size()), kNone);
    byte_pieces_.fill(vocabulary_.unknown);
    decoded_.reserve(blob_.bytes.size());
    decoded_ends_.resize(size() + 1);

    for (TokenId id = 0; id < size(); ++id) {
      const PieceType kind = piece(id).type;
      if (kind == PieceType::normal) add_normal(id);
      if (kind == PieceType::byte) add_byte(id);
      if (kind == PieceType::marker) markers_.push_back(id);
      if (kind == PieceType::normal || kind == PieceType::marker)
        append_unescaped(decoded_, piece(id).text);
      decoded_ends_[id + 1] = static_cast<std::uint32_t>(decoded_.size());
    }
    sort_markers();
  });
}

void Tokenizer::add_normal(TokenId id) {
  const std::string_view text = piece(id).text;
  TokenId& slot = slots_[slot_of(text)];
  if (slot != kNone) fail("pieces {} and {} are the same; expected distinct pieces", slot, id);
  slot = id;
  for (std::size_t i = 1; i < text.size(); ++i) joined_[pair_at(text, i)] = true;
}

void Tokenizer::add_byte(TokenId id) {
  const std::string_view text = piece(id).text;
  std::uint8_t value = 0;
  const bool spelled = text.size() == 6 && text.starts_with("<0x") && text.ends_with('>') &&
                       std::from_chars(&text[3], &text[5], value, 16).ptr == &text[5];
  if (!spelled) fail("piece {} is a byte piece, and is not spelled as <0x0A> is", id);
  byte_pieces_[value] = id;
  decoded_.push_back(static_cast<char>(value));
}

void Tokenizer::sort_markers() {
  const auto text = [this](TokenId id) { return piece(id).text; };
  std::ranges::sort(markers_, {}, text);
  const auto twice = std::ranges::adjacent_find(markers_, {}, text);
  if (twice != markers_.end())
    fail("markers {} and {} are the same; expected distinct pieces", twice[0], twice[1]);
  for (const TokenId id : markers_) starts_marker_[byte_at(text(id), 0)] = true;
}

// The slot that holds the piece, or the empty one where it would go.
std::size_t Tokenizer::slot_of(std::string_view text) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>{}(text)&mask;
  while (slots_[slot] != kNone && piece(slots_[slot]).text != text) slot = (slot + 1) & mask;
  return slot;
}

// Narrows the sorted markers a byte at a time, as a walk down a trie would.
TokenId Tokenizer::longest_marker(std::string_view text) const {
  if (text.empty() || !starts_marker_[byte_at(text, 0)]) return kNone;
  TokenId longest = kNone;
  auto first = markers_.begin();
  auto last = markers_.end();
  for (std::size_t i = 0; i < text.size() && first != last; ++i) {
    const auto byte = [&](TokenId id) { return byte_at(piece(id).text, i); };
    first = std::ranges::lower_bound(first, last, byte_at(text, i), {}, byte);
    last = std::ranges::upper_bound(first, last, byte_at(text, i), {}, byte);
    if (first != last && piece(*first).text.size() == i + 1) longest = *first++;
  }
  return longest;
}

std::optional<TokenId> Tokenizer::find_marker(std::string_view text) const {
  const std::string escaped = escape_spaces(text, false);
  const TokenId id = longest_marker(escaped);
  if (id == kNone || piece(id).text != escaped) return std::nullopt;
  return id;
}

void Tokenizer::encode(std::string_view text, std::vector<TokenId>& out,
                       EncodeOptions options) const {
  if (text.empty()) return;
  // Offsets are 32 bits, and escaping may triple the length.
  check_range("the length of the text", text.size(), 0, std::size_t{1} << 30);
  const std::string escaped = escape_spaces(text, options.dummy_prefix && has_dummy_prefix());
  Encoder(*this, out).encode(escaped, options.markers);
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  std::vector<TokenId> ids;
  encode(text, ids, options);
  return ids;
}

std::string Tokenizer::decode(std::span<const TokenId> ids, bool starts_text) const {
  std::string text;
  for (const TokenId id : ids) text += bytes(id);
  if (starts_text && has_dummy_prefix() && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

}  // namespace needle
