#include "needle/grammar/compile/terms.h"

#include <deque>
#include <unordered_set>

#include "needle/formats/error.h"

namespace needle::grammar {

void Term::add(const Node& node) {
  const auto place = std::ranges::lower_bound(schemas, node.id, {}, &Node::id);
  if (place != schemas.end() && *place == &node) return;
  schemas.insert(place, &node);

  types &= node.types;
  if (node.negated != nullptr && node.negated->allows_everything()) types = 0;
  for (const Nodes* branches : {&node.any_of, &node.one_of})
    if (!branches->empty()) choices.push_back({&node, branches});

  for (const Node* hint : {node.condition, node.then_schema, node.else_schema})
    if (hint != nullptr) hints.push_back(hint);
  for (const schema::Dependency& dependency : node.dependencies)
    if (dependency.schema != nullptr) hints.push_back(dependency.schema);
  for (const schema::DynamicReference& reference : node.dynamic_references)
    for (const auto& target : reference.targets) hints.push_back(target.second);

  for (const Nodes* parts : {&node.references, &node.all_of})
    for (const Node* part : *parts) add(*part);
}

std::vector<Term> terms_of(const Demand& demand, const std::function<void(std::size_t)>& spend) {
  Term whole{{.hints = demand.hints, .types = demand.types}};
  for (const Node* node : demand.schemas) whole.add(*node);

  std::vector<Term> done;
  // Each with the number of its choices that are settled. Breadth first, so that if there is not
  // room for all the choices, the outer ones are taken.
  std::deque<std::pair<Term, std::size_t>> open;
  open.emplace_back(std::move(whole), 0);
  for (; !open.empty(); open.pop_front()) {
    auto& [term, next] = open.front();
    const std::size_t others = done.size() + open.size() - 1;
    for (; next < term.choices.size(); ++next) {
      const Nodes& branches = *term.choices[next].branches;
      if (branches.size() > kMaxBranches)
        fail("{}/{}: found {} branches; the limit is {}", term.choices[next].holder->pointer,
             term.choices[next].keyword(), branches.size(), kMaxBranches);
      if (others == 0 || branches.size() + others <= kMaxProduct) break;
      spend(branches.size());
      term.hints.insert(term.hints.end(), branches.begin(), branches.end());
    }
    if (term.types == 0) continue;
    if (next == term.choices.size()) {
      done.push_back(std::move(term));
      continue;
    }
    for (const Node* branch : *term.choices[next].branches) {
      Term narrower = term;
      narrower.choices[next].taken = branch;
      narrower.add(*branch);
      spend(narrower.schemas.size() + narrower.hints.size() + 4 * narrower.choices.size());
      if (narrower.types != 0) open.emplace_back(std::move(narrower), next + 1);
    }
  }
  return done;
}

Nodes normalised(Nodes nodes) {
  std::erase(nodes, nullptr);
  for (const Node*& node : nodes)
    while (!node->has_own_keywords() && node->references.size() == 1) node = node->references[0];
  std::erase_if(nodes, [](const Node* node) { return node->allows_everything(); });
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

Nodes with_all_in_place(Nodes nodes) {
  if (nodes.empty()) return nodes;
  std::unordered_set<const Node*> known(nodes.begin(), nodes.end());
  for (std::size_t i = 0; i < nodes.size(); ++i)
    for (const Node* inner : nodes[i]->in_place())
      if (known.insert(inner).second) nodes.push_back(inner);
  return nodes;
}

}  // namespace needle::grammar
