#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/cact/trailer.h"
#include "needle/formats/digest.h"
#include "needle/tools/lru_cache.h"
#include "needle/tools/offer.h"

namespace needle {

class Bm25;
class Tokenizer;
class Triggers;

struct ToolboxOptions {
  static constexpr std::size_t kUsualMostTools = 5;

  // Unless it is given, a model with no embedding head is offered every tool, if they all fit.
  std::optional<std::size_t> max_tools;
  CallLimits calls;
  ToolStyle style = ToolStyle::tidy;
  bool local_times = false;  // a time or a date-time needs no offset
  // The model's. A conversation on the other generation compiles the tools again.
  int generation = 3;
  bool is_strict = false;  // a tool that cannot be read is an Error, and not left out
};

// What a prompt has for its tools.
struct ToolRoom {
  const Tokenizer& tokenizer;
  std::size_t usual;  // tokens, to leave enough positions for a long answer
  std::size_t most;   // tokens, to leave any at all
  bool ranks_by_embedding;
};

// A tool list, styled, compiled and indexed once. It is constant, so any thread may use it, for
// models that have one tokenizer.
class Toolbox {
 public:
  using Places = std::vector<std::size_t>;  // in everything(), and in order

  // A tool that cannot be read, or that no arguments satisfy, is left out with a warning. It is an
  // Error if that leaves none.
  explicit Toolbox(ToolList list, ToolboxOptions options = {});
  explicit Toolbox(std::vector<Tool> tools, ToolboxOptions options = {})
      : Toolbox(ToolList{std::move(tools)}, options) {}
  Toolbox(const Toolbox&) = delete;
  Toolbox& operator=(const Toolbox&) = delete;
  ~Toolbox();

  // As they were given.
  const ToolList& list() const { return list_; }
  const ToolboxOptions& options() const { return options_; }
  bool is_empty() const { return list_.tools.empty() && list_.unreadable.empty(); }

  // The tools that can be called, and those that cannot.
  const Offer& everything() const { return *everything_; }
  const std::vector<std::string>& left_out() const { return left_out_; }
  // Of the list and its triggers. An offer's grammar has its own.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The list as an archive stores it: what the model is shown, and what the guard and a run need.
  std::string stored_form() const;

  // The memory that it holds, with an allowance for the search index that it may yet build.
  std::size_t bytes() const;

  // About how many tokens each of everything() takes in a prompt.
  const std::vector<std::size_t>& token_counts(const Tokenizer& tokenizer) const;

  // The rest chooses the tools for one request, in this order.
  Places triggered_by(std::string_view request, std::vector<std::string>& warnings) const;
  // Whether only some can be offered.
  bool needs_ranking(const ToolRoom& room) const;
  // How well each matches the request by its words, for a model with no embedding head.
  std::vector<double> keyword_scores(std::string_view request) const;
  // `scores` has one for each tool if they need ranking, and is otherwise empty. Triggered tools
  // come first. The choice does not depend on the order of the list.
  std::shared_ptr<const Offer> offer(const ToolRoom& room, std::span<const double> scores,
                                     Places triggered, std::vector<std::string>& warnings) const;

 private:
  std::size_t usable(const ToolRoom& room) const;
  Places take_in_order(const ToolRoom& room, std::span<const double> scores, const Places& first,
                       std::vector<std::string>& warnings) const;

  ToolList list_;
  ToolboxOptions options_;
  std::shared_ptr<const Offer> everything_;
  std::unique_ptr<const Triggers> triggers_;
  std::vector<std::string> left_out_;
  std::vector<std::string> warnings_;

  // Each is made when it is first wanted.
  mutable std::once_flag counted_;
  mutable std::vector<std::size_t> token_counts_;
  mutable std::once_flag indexed_;
  mutable std::unique_ptr<const Bm25> index_;
};

// Compiled tool lists, since requests bring the same ones again and again. Any thread may call it,
// and none waits while another compiles.
class ToolCache {
 public:
  static constexpr std::size_t kUsualBytes = std::size_t{16} << 20;

  explicit ToolCache(std::size_t most_bytes = kUsualBytes) : toolboxes_(most_bytes) {}

  // Null if the list would have to be compiled.
  std::shared_ptr<const Toolbox> find(const ToolList& list, const ToolboxOptions& options);
  std::shared_ptr<const Toolbox> get(const ToolList& list, const ToolboxOptions& options);

 private:
  std::mutex mutex_;
  LruCache<Digest, std::shared_ptr<const Toolbox>> toolboxes_;
};

}  // namespace needle
