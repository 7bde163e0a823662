#include <algorithm>
#include <optional>
#include <string_view>

#include "match/json_char.h"
#include "match/token_index.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/matcher.h"

namespace needle {
namespace grammar {
namespace {

struct Entry {
  std::uint64_t start;  // the first eight bytes, which sort as the text does
  std::string_view text;
  std::uint32_t id;
};

Entry entry_for(std::string_view text, std::size_t id) {
  std::uint64_t start = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(8, text.size()); ++i)
    start |= std::uint64_t{static_cast<std::uint8_t>(text[i])} << (56 - 8 * i);
  return {start, text, static_cast<std::uint32_t>(id)};
}

// In characters, if the token is plain.
std::optional<std::size_t> plain_length(std::string_view text) {
  std::size_t length = 0;
  bool ascii = true;
  for (const char c : text) {
    const auto byte = static_cast<std::uint8_t>(c);
    if (byte < ' ' || byte == '"' || byte == '\\') return std::nullopt;
    length += byte >> 6 != 2 ? 1 : 0;
    ascii = ascii && byte < 0x80;
  }
  if (length > TokenIndex::kLongestPlain || (!ascii && valid_utf8_length(text) < text.size()))
    return std::nullopt;
  return length;
}

bool fits_in_string(std::string_view text) {
  JsonChar c;
  return std::ranges::all_of(text, [&](char byte) {
    return c.push(static_cast<std::uint8_t>(byte)) &&
           !std::ranges::all_of(c.possible(), [](schema::CharRange chars) {
             return chars.without_surrogate_ends().is_empty();
           });
  });
}

ByteTrie trie_of(std::vector<Entry> entries) {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.start != b.start ? a.start < b.start : a.text < b.text;
  });
  ByteTrie trie;
  trie.tokens.reserve(entries.size());
  for (const Entry& entry : entries) trie.tokens.push_back(entry.id);
  trie.nodes.reserve(3 * entries.size());
  trie.nodes.push_back({.tokens_end = static_cast<std::uint32_t>(entries.size())});
  trie.bytes.push_back(0);

  // A level at a time: each node is a run of the entries, and its children divide that run.
  for (std::size_t depth = 0, i = 0; i < trie.nodes.size(); ++depth) {
    for (const std::size_t level_end = trie.nodes.size(); i < level_end; ++i) {
      ByteTrie::Node node = trie.nodes[i];
      std::uint32_t next = node.first_token;
      while (next < node.tokens_end && entries[next].text.size() == depth) ++next;
      node.own_tokens_end = next;
      node.first_child = static_cast<std::uint32_t>(trie.nodes.size());
      for (; next < node.tokens_end; ++node.child_count) {
        const std::uint32_t first = next;
        const char byte = entries[first].text[depth];
        while (next < node.tokens_end && entries[next].text[depth] == byte) ++next;
        trie.nodes.push_back({.first_token = first, .tokens_end = next});
        trie.bytes.push_back(static_cast<std::uint8_t>(byte));
      }
      trie.nodes[i] = node;
    }
  }
  return trie;
}

}  // namespace

TokenIndex::TokenIndex(std::span<const std::string> tokens)
    : size(tokens.size()), plain_up_to(kLongestPlain + 1) {
  for (TokenMask& mask : plain_up_to) mask.clear(size);
  std::vector<Entry> plain_entries;
  std::vector<Entry> quoted_entries;
  std::vector<Entry> other_entries;
  free_text.clear(size);
  plain_entries.reserve(size);
  for (std::size_t id = 0; id < size; ++id) {
    if (tokens[id].empty()) continue;
    longest_bytes = std::max(longest_bytes, tokens[id].size());
    const Entry entry = entry_for(tokens[id], id);
    if (const std::optional<std::size_t> length = plain_length(entry.text)) {
      plain_entries.push_back(entry);
      plain_up_to[*length].insert(id);
    } else if (entry.text.find('"') != std::string_view::npos) {
      quoted_entries.push_back(entry);
    } else {
      other_entries.push_back(entry);
      if (fits_in_string(entry.text)) free_text.insert(id);
    }
  }
  for (std::size_t length = 1; length <= kLongestPlain; ++length)
    plain_up_to[length].insert_all(plain_up_to[length - 1]);
  plain = trie_of(std::move(plain_entries));
  quoted = trie_of(std::move(quoted_entries));
  others = trie_of(std::move(other_entries));
  free_text.insert_all(plain_up_to.back());
}

}  // namespace grammar

TokenTrie::TokenTrie(std::span<const std::string> tokens)
    : index_(std::make_shared<const grammar::TokenIndex>(tokens)) {}

}  // namespace needle
