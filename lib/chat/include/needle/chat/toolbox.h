#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/cache/recently_used.h"
#include "needle/chat/engine.h"
#include "needle/chat/tools/bm25.h"
#include "needle/chat/tools/offer.h"
#include "needle/guard/triggers.h"

namespace needle {

struct ToolboxOptions {
  static constexpr std::size_t kUsualMostTools = 5;

  // Unless it is given, a model with no embedding head is offered every tool, if they all fit.
  std::optional<std::size_t> max_tools;
  CallLimits calls;
  ToolStyle style = ToolStyle::tidy;
  bool local_times = false;  // a time or a date-time needs no offset
  // The model's. If it proves to be the other, the tools are compiled again at the first request.
  int generation = 3;
};

// A tool list, and the choice among it for a request. It serves one engine, on that engine's
// thread.
class Toolbox {
 public:
  // A tool that cannot be read, or that no arguments satisfy, is left out with a warning. It is an
  // Error if that leaves none.
  explicit Toolbox(ToolList list, ToolboxOptions options = {});
  explicit Toolbox(std::vector<Tool> tools, ToolboxOptions options = {})
      : Toolbox(ToolList{std::move(tools)}, options) {}

  // As it was given.
  const ToolList& list() const { return list_; }
  const ToolboxOptions& options() const { return options_; }

  const std::shared_ptr<const Offer>& everything() const { return everything_; }

  // The tokens that the tools may take: to leave room for the whole answer, and for any at all.
  struct Room {
    std::size_t usual;
    std::size_t most;
  };

  // The choice does not depend on the order of the list. If no tool fits, it is the smallest, and
  // the caller finds that the prompt overflows. Remarks are added to `warnings`.
  std::shared_ptr<const Offer> offer(Engine& engine, std::string_view request, bool obeys_triggers,
                                     Room room, std::vector<std::string>& warnings);

  // A list of calls in the caller's terms, as this engine's model would have written it.
  std::string as_shown(const Engine& engine, std::string_view calls);

 private:
  using Choice = std::vector<std::size_t>;  // places in everything_

  void compile();
  void suit(const Engine& engine);
  void count_tokens(const Engine& engine);
  Choice choose(Engine& engine, std::string_view request, const Choice& first, Room room,
                std::vector<std::string>& warnings);
  Choice ranking(Engine& engine, std::string_view request);
  std::vector<double> embedding_scores(Engine& engine, std::string_view request) const;
  Choice take_in_order(const Choice& ranking, std::size_t room,
                       std::vector<std::string>& warnings) const;

  ToolList list_;
  ToolboxOptions options_;
  std::shared_ptr<const Offer> everything_;
  Triggers triggers_;
  std::vector<std::string> warnings_;
  std::vector<std::size_t> token_counts_;
  std::optional<Bm25> index_;
  // By the tools that are shown, and those among them that were triggered.
  RecentlyUsed<std::pair<Choice, Choice>, std::shared_ptr<const Offer>> offers_;
};

}  // namespace needle
