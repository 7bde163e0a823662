#include "match/masker.h"

namespace needle::grammar {
namespace {

// Walks the plain tokens with one string's automaton, and no cursor.
class PlainWalk {
 public:
  PlainWalk(const ByteTrie& trie, const Strings& strings, TokenMask& mask)
      : trie_(trie), strings_(strings), mask_(mask) {}

  void visit_children(const ByteTrie::Node& node, Strings::Place at, JsonChar partial = {}) {
    const std::span<const Dfa::Edge> edges = strings_.dfa().edges(at.state);
    const std::span<const StateId> targets = strings_.dfa().targets(at.state);
    auto edge = edges.begin();
    for (std::uint32_t i = node.first_child; i < node.first_child + node.child_count; ++i) {
      const std::uint8_t byte = trie_.bytes[i];
      while (edge != edges.end() && edge->chars.last < std::min<char32_t>(byte, 0x80)) ++edge;
      if (edge == edges.end()) return;
      if (byte < 0x80) {
        if (edge->chars.first <= byte)
          visit(trie_.nodes[i], {targets[edge->branch], at.length + 1});
      } else if (JsonChar longer = partial; longer.push(byte) && !longer.is_whole()) {
        visit_children(trie_.nodes[i], at, longer);
      } else if (const StateId to = strings_.dfa().next(at.state, longer.value()); to != kNone) {
        visit(trie_.nodes[i], {to, at.length + 1});
      }
    }
  }

 private:
  void visit(const ByteTrie::Node& node, Strings::Place at) {
    if (!strings_.can_finish(at)) return;
    if (strings_.is_unbounded(at.state))
      return trie_.insert_tokens(node.first_token, node.tokens_end, mask_);
    trie_.insert_tokens(node.first_token, node.own_tokens_end, mask_);
    if (node.child_count > 0) visit_children(node, at);
  }

  const ByteTrie& trie_;
  const Strings& strings_;
  TokenMask& mask_;
};

bool is_unbounded(const Cursor::Reading& reading) {
  return reading.strings->is_unbounded(reading.state);
}

// Whether each reading's automaton alone can judge the plain tokens.
bool automata_suffice(const Cursor& cursor) {
  return !cursor.string_readings().empty() && !cursor.may_repeat();
}

}  // namespace

Masker::Masker(std::shared_ptr<const TokenIndex> index, const Cursor& any_cursor)
    : index_(std::move(index)), path_(index_->longest_bytes, any_cursor) {}

void Masker::fill(const Cursor& cursor, TokenMask& mask) {
  mask.clear(index_->size);
  walk(index_->quoted, index_->quoted.nodes[0], cursor, 0, mask);
  if (std::ranges::any_of(cursor.string_readings(), is_unbounded))
    return mask.insert_all(index_->free_text);
  walk(index_->others, index_->others.nodes[0], cursor, 0, mask);
  if (!automata_suffice(cursor))
    return walk(index_->plain, index_->plain.nodes[0], cursor, 0, mask);
  for (const Cursor::Reading& reading : cursor.string_readings())
    add_plain(*reading.strings, {reading.state, cursor.string_length()}, mask);
}

void Masker::walk(const ByteTrie& trie, const ByteTrie::Node& node, const Cursor& cursor,
                  std::size_t depth, TokenMask& mask) {
  const ByteSet likely = cursor.likely_bytes();
  for (std::uint32_t i = node.first_child; i < node.first_child + node.child_count; ++i) {
    if (!likely.contains(trie.bytes[i])) continue;
    Cursor& next = path_[depth] = cursor;
    if (!next.step(trie.bytes[i])) continue;
    const ByteTrie::Node& child = trie.nodes[i];
    trie.insert_tokens(child.first_token, child.own_tokens_end, mask);
    if (child.child_count == 0) continue;
    if (&trie == &index_->plain && automata_suffice(next)) {
      for (const Cursor::Reading& reading : next.string_readings())
        PlainWalk(trie, *reading.strings, mask)
            .visit_children(child, {reading.state, next.string_length()});
    } else {
      walk(trie, child, next, depth + 1, mask);
    }
  }
}

void Masker::add_plain(const Strings& strings, Strings::Place at, TokenMask& mask) {
  constexpr std::size_t kLongest = TokenIndex::kLongestPlain;
  if (strings.only_length_matters(at.state))
    return mask.insert_all(
        index_->plain_up_to[std::min(kLongest, strings.lengths().most - at.length)]);

  const ByteTrie& trie = index_->plain;
  if (strings.is_literal()) return PlainWalk(trie, strings, mask).visit_children(trie.nodes[0], at);

  if (mask_cache_.size() == kMaxCachedMasks) mask_cache_.clear();
  const bool far = strings.is_far_from_bounds(at.length, kLongest);
  const auto [entry, is_new] =
      mask_cache_.try_emplace({&strings, at.state, far ? 0 : at.length, far});
  if (is_new) {
    entry->second.clear(index_->size);
    PlainWalk(trie, strings, entry->second).visit_children(trie.nodes[0], at);
  }
  mask.insert_all(entry->second);
}

}  // namespace needle::grammar
