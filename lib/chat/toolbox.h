#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/bm25.h"
#include "needle/chat/engine.h"
#include "needle/chat/recently_used.h"
#include "needle/grammar/grammar.h"
#include "needle/grammar/tool_list.h"

namespace needle {

// The tools that one prompt shows, in their declared order, and the grammar of calls to them.
struct Offer {
  std::vector<Tool> tools;
  Grammar grammar;
};

struct ToolboxOptions {
  static constexpr std::size_t kUsualMostTools = 5;

  // Unless it is given, a model with no embedding head is offered every tool, if they all fit.
  std::optional<std::size_t> max_tools;
  CallLimits calls;
};

// A tool list, and the choice among it for a request. It serves one engine, on that engine's
// thread.
class Toolbox {
 public:
  // A schema that cannot be read is an Error.
  explicit Toolbox(std::vector<Tool> tools, ToolboxOptions options = {});

  // Less any that no value can satisfy.
  const std::shared_ptr<const Offer>& everything() const { return everything_; }

  // The tokens that the tools may take: to leave room for the whole answer, and for any at all.
  struct Room {
    std::size_t usual;
    std::size_t most;
  };

  // The choice does not depend on the order of the list. If no tool fits, it is the smallest, and
  // the caller finds that the prompt overflows. Remarks are added to `warnings`.
  std::shared_ptr<const Offer> offer(Engine& engine, std::string_view request, Room room,
                                     std::vector<std::string>& warnings);

 private:
  void count_tokens(const Engine& engine);
  std::vector<std::size_t> ranking(Engine& engine, std::string_view request);
  std::vector<double> embedding_scores(Engine& engine, std::string_view request) const;
  std::vector<std::size_t> take_in_order(std::span<const std::size_t> ranking, std::size_t room,
                                         std::vector<std::string>& warnings) const;
  std::shared_ptr<const Offer> offer_of(const std::vector<std::size_t>& chosen);

  ToolboxOptions options_;
  std::shared_ptr<const Offer> everything_;
  std::vector<std::string> left_out_;  // warnings
  std::vector<std::size_t> token_counts_;
  std::optional<Bm25> index_;
  RecentlyUsed<std::vector<std::size_t>, std::shared_ptr<const Offer>> offers_;
};

}  // namespace needle
