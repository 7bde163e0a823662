#include "needle/grammar/schema/document.h"

#include "needle/formats/error.h"

namespace needle::schema {
namespace {

constexpr std::size_t kInProgress = SIZE_MAX;

}  // namespace

Document::Document(const Json& root) : references_(root) {
  node_at(references_.resources().front().root);
  // NOLINTNEXTLINE(modernize-loop-convert): reading a node adds others
  for (std::size_t i = 0; i < nodes_.size(); ++i) read_keywords(*this, nodes_[i]);
  std::vector<std::size_t> lengths(nodes_.size());
  for (const Node& node : nodes_) measure_chain(node, 0, lengths);
  close_root_object();
}

const Node* Document::node_at(Location location) {
  const Node*& node = by_source_[location.value];
  if (node == nullptr)
    node = &add_node(location.value, std::move(location.pointer), location.resource);
  return node;
}

Node& Document::add_node(const Json* source, std::string pointer, const Resource* resource) {
  if (nodes_.size() == kMaxSchemas) fail("more than the limit of {} subschemas", kMaxSchemas);
  nodes_.push_back({nodes_.size(), source, std::move(pointer), resource});
  return nodes_.back();
}

// At the root, "properties": {} is how a tool says that it takes no arguments. Further in, it is
// how generators write a dictionary with any keys.
void Document::close_root_object() {
  std::vector<bool> seen(nodes_.size());
  for (Nodes open{&root()}; !open.empty();) {
    Node& node = nodes_[open.back()->id];
    open.pop_back();
    if (seen[node.id]) continue;
    seen[node.id] = true;
    if ((node.constrained & kObject) != 0 && !node.hides_keys && node.source->given("properties"))
      node.has_properties = true;
    for (const Node* inner : node.in_place()) open.push_back(inner);
  }
}

const Pattern* Document::pattern(const std::string& source) {
  if (const auto known = patterns_.find(source); known != patterns_.end()) return &known->second;
  const Pattern* pattern = within(fmt::format("cannot read {:.80}", Json(source).dump()),
                                  [&] { return &patterns_.emplace(source, source).first->second; });
  pattern_items_ += pattern->items();
  if (pattern_items_ > kMaxTotalPatternItems)
    fail("the schema's patterns come to more than the limit of {} items", kMaxTotalPatternItems);
  return pattern;
}

// Refuses a chain that is too long, or endless. Code that follows one may then recurse.
std::size_t Document::measure_chain(const Node& node, std::size_t above,
                                    std::vector<std::size_t>& lengths) {
  std::size_t& length = lengths[node.id];
  if (length == kInProgress)
    fail("#{}: a $ref leads back here for the same value; expected a property or an item between",
         node.pointer);
  // `length` counts schemas, or is 0 if not yet measured. The limit counts the links between them.
  if (above + std::max<std::size_t>(length, 1) - 1 > kMaxChain)
    fail("#{}: $ref and combinations are chained beyond the limit of {}", node.pointer, kMaxChain);
  if (length > 0) return length;

  length = kInProgress;
  Nodes inner = node.in_place();
  if (node.negated != nullptr) inner.push_back(node.negated);
  std::size_t longest = 0;
  for (const Node* next : inner)
    longest = std::max(longest, measure_chain(*next, above + 1, lengths));
  return length = longest + 1;
}

}  // namespace needle::schema
