#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/language_model.h"
#include "needle/chat/toolbox.h"
#include "needle/guard/triggers.h"
#include "tools/bm25.h"
#include "tools/offer.h"

namespace needle::chat {

// The tokens that the tools may take in a prompt.
struct ToolBudget {
  std::size_t usual;  // to leave enough positions for a long answer
  std::size_t most;   // to leave any at all
};

// The inside of a Toolbox: its tools as one generation of model knows them, and the choice among
// them for a request.
class Catalog {
 public:
  Catalog(const ToolList& list, const ToolboxOptions& options);

  int generation() const { return options_.generation; }
  const Offer& everything() const { return *everything_; }
  std::size_t compiled_bytes() const { return everything_->grammar.bytes() + triggers_.bytes(); }

  // Whether only some of the tools can be offered, so that they must be ranked.
  bool needs_ranking(const LanguageModel& model, ToolBudget budget);

  // How well each tool matches the request by its words, for a model with no embedding head.
  std::vector<double> keyword_scores(std::string_view request);

  // `scores` has one for each tool if they need ranking, and is otherwise empty. A tool whose
  // trigger is in `request` comes first. The choice does not depend on the order of the list. If no
  // tool fits, it is the smallest, and the caller finds that the prompt overflows. Remarks are
  // added to `warnings`.
  std::shared_ptr<const Offer> offer(const LanguageModel& model, std::span<const double> scores,
                                     std::optional<std::string_view> request, ToolBudget budget,
                                     std::vector<std::string>& warnings) const;

 private:
  using Choice = std::vector<std::size_t>;  // places in everything_

  bool is_limited(const LanguageModel& model) const;
  std::size_t usable(ToolBudget budget) const;
  Choice ranking(std::span<const double> scores, const Choice& first) const;
  Choice take_in_order(const Choice& ranking, std::size_t tokens_left,
                       std::vector<std::string>& warnings) const;

  ToolboxOptions options_;
  std::shared_ptr<const Offer> everything_;
  Triggers triggers_;
  std::vector<std::string> warnings_;
  std::vector<std::size_t> token_counts_;
  std::size_t total_tokens_ = 0;
  std::optional<Bm25> index_;
};

}  // namespace needle::chat
