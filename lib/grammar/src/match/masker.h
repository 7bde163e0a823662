#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "match/cursor.h"
#include "match/token_index.h"

namespace needle::grammar {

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

}  // namespace needle::grammar
