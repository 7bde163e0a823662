// After a tool's result. The result may give a call its values, and only the request gives an
// order.
#pragma once

#include <set>

#include "rules/rules.h"

namespace needle::guard {

// Which parts of a request have had their call. A later call must serve another.
class Sequel {
 public:
  // `made` are those of Evidence::made that are valid. The first two outlive this.
  Sequel(const Evidence& evidence, std::span<const Tool> tools, std::vector<Call> made);

  // Nothing, if the call serves a part that is still open. That part then counts as served.
  Finding admit(const Json& json);
  // The words of an order for one of the tools that has had no call, if there is one.
  std::string open_order() const;

 private:
  void add(Call call, const Clause* clause);
  bool is_open(const Clause& clause, const Call& call) const;
  bool is_free(Span span) const;
  bool names(std::size_t at, const Words& name, const Words& description) const;
  bool names_a_tool(Span span) const;
  bool names_in(Span span, const Call& call) const;
  bool takes_a_result(const Call& call) const;
  bool passes_over_addressee(const Call& call, const Clause& clause) const;
  bool fits_another_better(const Call& call, const Clause& clause) const;
  bool lacks_a_call(const Clause& clause) const;
  bool is_one_of_many(const Call& call) const;
  const Clause* clause_of_value(const Call& call) const;
  const Clause* clause_of_action(const Call& call) const;

  const Evidence& evidence_;
  std::span<const Tool> tools_;
  Request request_;
  Sources results_;
  std::vector<Call> made_;
  std::set<std::string> forms_;    // of all that were made, in canonical JSON
  std::vector<bool> is_value_;     // by word: a call that was made has it as a value
  std::vector<bool> is_named_;     // by word: it names the tool of such a call
  std::vector<bool> is_answered_;  // by clause: it has had a call
  std::vector<bool> is_acted_on_;  // by clause: one that does more than read
};

}  // namespace needle::guard
