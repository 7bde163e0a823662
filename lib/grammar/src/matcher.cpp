#include "needle/grammar/matcher.h"

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "match/cursor.h"
#include "match/token_index.h"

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

// Finds the tokens that a cursor would take. It serves one grammar.
class Masker {
 public:
  Masker(std::shared_ptr<const TokenIndex> index, const Cursor& any_cursor);

  const TokenIndex& index() const { return *index_; }
  void fill(const Cursor& cursor, TokenMask& mask);

 private:
  static constexpr std::size_t kMaxCachedMasks = 256;

  void walk(const ByteTrie& trie, const ByteTrie::Node& node, const Cursor& cursor,
            std::size_t depth, TokenMask& mask);
  void add_plain(const Strings& strings, Strings::Place at, TokenMask& mask);

  std::shared_ptr<const TokenIndex> index_;
  std::vector<Cursor> path_;  // by depth in the trie; they keep their memory between uses
  // The allowed plain tokens, by string, state, length and whether the length is far from its
  // bounds. If it is far, the length cannot matter and is stored as 0.
  std::map<std::tuple<const Strings*, StateId, std::size_t, bool>, TokenMask> mask_cache_;
};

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

namespace needle {

struct Matcher::State {
  std::shared_ptr<const grammar::Root> root;
  grammar::Cursor cursor{*root};
  grammar::Cursor trial = cursor;
  std::optional<grammar::Masker> masker;
  std::string text;
  std::vector<std::size_t> call_ends;
};

Matcher::Matcher(const Grammar& grammar) : state_(std::make_unique<State>(State{grammar.root_})) {}
Matcher::Matcher(Matcher&& other) noexcept = default;
Matcher& Matcher::operator=(Matcher&& other) noexcept = default;
Matcher::~Matcher() = default;

void Matcher::fill_allowed(const TokenTrie& tokens, TokenMask& mask) {
  std::optional<grammar::Masker>& masker = state_->masker;
  if (!masker || &masker->index() != tokens.index_.get())
    masker.emplace(tokens.index_, grammar::Cursor(*state_->root));
  masker->fill(state_->cursor, mask);
}

bool Matcher::accept(std::string_view bytes) {
  State& state = *state_;
  const std::size_t calls_before = state.call_ends.size();
  state.trial = state.cursor;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!state.trial.step(static_cast<std::uint8_t>(bytes[i]))) {
      state.call_ends.resize(calls_before);
      return false;
    }
    if (state.trial.has_just_ended_call()) state.call_ends.push_back(state.text.size() + i + 1);
  }
  std::swap(state.cursor, state.trial);
  state.text += bytes;
  return true;
}

std::size_t Matcher::fitting_length(std::string_view bytes) {
  grammar::Cursor& trial = state_->trial = state_->cursor;
  std::size_t length = 0;
  while (length < bytes.size() && trial.step(static_cast<std::uint8_t>(bytes[length]))) ++length;
  return length;
}

bool Matcher::is_complete() const { return state_->cursor.is_complete(); }
std::string_view Matcher::text() const { return state_->text; }
std::span<const std::size_t> Matcher::call_ends() const { return state_->call_ends; }

}  // namespace needle
