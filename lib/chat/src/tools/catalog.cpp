#include "tools/catalog.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace needle::chat {
namespace {

// A longer tool fits no context, so its start is enough to judge it by.
constexpr std::size_t kMostBytesRead = std::size_t{1} << 20;

std::vector<std::size_t> all_places(std::size_t count) {
  std::vector<std::size_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::string list_text(const std::vector<std::string_view>& entries) {
  return fmt::format("[{}]", fmt::join(entries, ","));
}

// The tools of `whole` at the places `chosen`. Those that are `triggered` are among them.
Offer part_of(const Offer& whole, std::span<const std::size_t> chosen,
              std::span<const std::size_t> triggered, CallLimits limits) {
  const auto grammar_of = [&](std::span<const std::size_t> places, std::size_t least) {
    std::vector<std::string> callable;
    for (const std::size_t i : places) callable.push_back(whole.shown[i].tool.name);
    return whole.grammar.only(callable, {std::max(limits.least, least), limits.most});
  };
  Offer offer{.grammar = grammar_of(chosen, 0)};
  if (!triggered.empty()) offer.triggered_grammar = grammar_of(triggered, 1);
  for (const std::size_t i : triggered) offer.triggered.push_back(whole.tools[i].name);
  std::vector<std::string_view> entries;
  for (const std::size_t i : chosen) {
    offer.tools.push_back(whole.tools[i]);
    offer.shown.push_back(whole.shown[i]);
    entries.emplace_back(whole.shown[i].tool.rendered);
  }
  offer.text = list_text(entries);
  return offer;
}

// A tool's name says most about it and its parameters least, so they count three, two and one
// times.
std::string search_text(const Tool& tool) {
  if (tool.rendered.size() > kMostBytesRead) return tool.rendered.substr(0, kMostBytesRead);
  return fmt::format("{0} {0} {1} {2}", tool.name, tool.description, tool.rendered);
}

}  // namespace

Catalog::Catalog(const ToolList& list, const ToolboxOptions& options) : options_(options) {
  // The vendor's engine shows the model even the entries that it cannot call.
  const bool shows_all = options_.style == ToolStyle::vendor && options_.generation >= 3;
  if (list.tools.empty() && !shows_all) list.expect_all_readable();
  warnings_ = list.warnings;
  for (const ToolList::Unreadable& entry : list.unreadable)
    warnings_.push_back(fmt::format("{}; it is left out", entry.reason));

  std::vector<Tool> tools = list.tools;
  std::vector<ShownTool> shown = show_tools(tools, options_.style, options_.generation);
  std::vector<Tool> callable;
  for (std::size_t i = 0; i < tools.size(); ++i) {
    if (options_.local_times) {
      allow_local_times(tools[i].parameters);
      allow_local_times(shown[i].tool.parameters);
    }
    callable.push_back(shown[i].tool);
  }
  Offer whole{std::move(tools), std::move(shown), "",
              Grammar::for_readable_tools(callable, options_.calls)};

  Choice kept;
  std::vector<std::string_view> entries;
  for (std::size_t i = 0; i < callable.size(); ++i) {
    if (const std::optional<std::string> why = whole.grammar.why_left_out(callable[i].name)) {
      warnings_.push_back(fmt::format("tool {} is left out: {}", whole.tools[i].name, *why));
      continue;
    }
    kept.push_back(i);
    entries.emplace_back(callable[i].rendered);
  }
  if (kept.size() < callable.size()) whole = part_of(whole, kept, {}, options_.calls);
  if (shows_all)
    for (const ToolList::Unreadable& entry : list.unreadable)
      entries.insert(entries.begin() + std::min(std::ssize(entries), std::ptrdiff_t(entry.place)),
                     entry.text);
  whole.text = list_text(entries);
  triggers_ = Triggers(whole.tools, warnings_);
  everything_ = std::make_shared<const Offer>(std::move(whole));
}

bool Catalog::is_limited(const LanguageModel& model) const {
  return options_.max_tools || model.model().head(HeadKind::embedding) != nullptr;
}

// An answer's budget that would crowd out every tool is cut, to share the positions with them.
std::size_t Catalog::usable(ToolBudget budget) const {
  const std::size_t smallest = *std::ranges::min_element(token_counts_);
  return smallest <= budget.usual ? budget.usual : std::max(budget.most / 2, smallest);
}

bool Catalog::needs_ranking(const LanguageModel& model, ToolBudget budget) {
  const std::vector<ShownTool>& shown = everything_->shown;
  if (shown.empty()) return false;
  for (std::size_t i = token_counts_.size(); i < shown.size(); ++i) {
    const std::string& text = shown[i].tool.rendered;
    const std::string_view start = std::string_view(text).substr(0, kMostBytesRead);
    const std::size_t count =
        model.tokenizer().encode(start, {.dummy_prefix = false, .markers = false}).size();
    // With a comma, and a token to spare for how pieces join where two tools meet.
    total_tokens_ +=
        token_counts_.emplace_back(std::uint64_t{count} * text.size() / start.size() + 2);
  }
  return total_tokens_ > usable(budget) ||
         (is_limited(model) &&
          shown.size() > options_.max_tools.value_or(ToolboxOptions::kUsualMostTools));
}

std::vector<double> Catalog::keyword_scores(std::string_view request) {
  if (!index_) {
    Bm25 index;
    for (const ShownTool& shown : everything_->shown) index.add(search_text(shown.tool));
    index_ = std::move(index);
  }
  return index_->scores(request);
}

std::shared_ptr<const Offer> Catalog::offer(const LanguageModel& model,
                                            std::span<const double> scores,
                                            std::optional<std::string_view> request,
                                            ToolBudget budget,
                                            std::vector<std::string>& warnings) const {
  warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
  Choice triggered = request ? triggers_.match(*request) : Choice();
  if (scores.empty() && triggered.empty()) return everything_;

  const std::size_t count = everything_->tools.size();
  const Choice chosen = scores.empty()
                            ? all_places(count)
                            : take_in_order(ranking(scores, triggered), usable(budget), warnings);
  if (!is_limited(model) && chosen.size() < count)
    warnings.push_back(
        fmt::format("the {} tools take {} tokens and there is room for {}, so the {} that best "
                    "match the request are offered",
                    count, total_tokens_, usable(budget), chosen.size()));
  std::erase_if(triggered, [&](std::size_t i) { return !std::ranges::binary_search(chosen, i); });
  return std::make_shared<const Offer>(part_of(*everything_, chosen, triggered, options_.calls));
}

// Those in `first`, then the best scores, with ties by name.
Catalog::Choice Catalog::ranking(std::span<const double> scores, const Choice& first) const {
  const auto rank = [&](std::size_t i) {
    return std::tuple(!std::ranges::binary_search(first, i), -scores[i],
                      std::string_view(everything_->tools[i].name));
  };
  Choice order = all_places(scores.size());
  std::ranges::sort(order, {}, rank);
  return order;
}

// Returns them in their declared order.
Catalog::Choice Catalog::take_in_order(const Choice& ranking, std::size_t tokens_left,
                                       std::vector<std::string>& warnings) const {
  constexpr std::size_t kMostNamed = 10;
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  Choice chosen;
  std::vector<std::string> named;
  std::size_t skipped = 0;
  for (const std::size_t tool : ranking) {
    if (chosen.size() == limit) break;
    if (token_counts_[tool] <= tokens_left) {
      tokens_left -= token_counts_[tool];
      chosen.push_back(tool);
    } else if (++skipped <= kMostNamed) {
      named.push_back(
          fmt::format("{} ({} tokens)", everything_->tools[tool].name, token_counts_[tool]));
    }
  }
  if (skipped > kMostNamed) named.push_back(fmt::format("and {} more", skipped - kMostNamed));
  if (skipped > 0)
    warnings.push_back(fmt::format("skipped, to leave room for the request and its answer: {}",
                                   fmt::join(named, ", ")));
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace needle::chat
