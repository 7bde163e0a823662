#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "needle/grammar/schema/node.h"
#include "needle/grammar/schema/pcre.h"
#include "needle/grammar/schema/references.h"

namespace needle::schema {

inline constexpr std::size_t kMaxSchemas = 200'000;
// The longest chain of nested references and combinations that all apply to one value.
inline constexpr std::size_t kMaxChain = 200;
// The most significant digits in a bound, a multipleOf or a listed number.
inline constexpr std::size_t kMaxSchemaDigits = 400;
// The most items in all of a schema's patterns together.
inline constexpr std::uint64_t kMaxTotalPatternItems = 5 * kMaxPatternItems;

// A schema and all that it reaches. Definitions that nothing refers to are not read.
class Document {
 public:
  // `root` must outlive this. An Error starts with the pointer to the keyword at fault.
  explicit Document(const Json& root);

  const Node& root() const { return nodes_.front(); }
  // Warnings about keywords that have no effect, though they seem meant to.
  const std::vector<std::string>& remarks() const { return remarks_; }

 private:
  friend class KeywordReader;

  // The node is read later.
  const Node* node_at(Location location);
  // One that no reference can name. It is read later too, from `source`.
  Node& add_node(const Json* source, std::string pointer, const Resource* resource);
  void close_root_object();
  const Pattern* pattern(const std::string& source);
  std::size_t measure_chain(const Node& node, std::size_t above, std::vector<std::size_t>& lengths);

  References references_;
  std::deque<Node> nodes_;
  std::unordered_map<const Json*, const Node*> by_source_;
  std::deque<Json::Array> enums_;  // those whose values were written as strings
  std::map<std::string_view, Pattern> patterns_;
  std::uint64_t pattern_items_ = 0;
  std::vector<std::string> remarks_;
};

// Fills in a node from its source.
void read_keywords(Document& document, Node& node);

}  // namespace needle::schema
