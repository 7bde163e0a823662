#include "needle/chat/toolbox.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "needle/chat/prompt/prompt.h"

namespace needle {
namespace {

constexpr std::size_t kOffersKept = 16;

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

// The tools of `whole` at the places `chosen`. If any are `triggered`, only those can be called.
Offer part_of(const Offer& whole, std::span<const std::size_t> chosen,
              std::span<const std::size_t> triggered, CallLimits limits) {
  std::vector<Tool> callable;
  for (const std::size_t i : triggered.empty() ? chosen : triggered)
    callable.push_back(whole.shown[i].tool);
  if (!triggered.empty()) limits.least = std::max<std::size_t>(limits.least, 1);
  Offer offer{.grammar = Grammar::for_tools(callable, limits), .is_triggered = !triggered.empty()};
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
  const Json rendered = Json::parse(tool.rendered);
  const Json* description = rendered.find("description");
  const std::string_view summary = description != nullptr && description->is_string()
                                       ? std::string_view(description->as_string())
                                       : "";
  return fmt::format("{0} {0} {1} {2}", tool.name, summary, tool.rendered);
}

}  // namespace

Toolbox::Toolbox(ToolList list, ToolboxOptions options)
    : list_(std::move(list)), options_(options), offers_(kOffersKept) {
  compile();
}

void Toolbox::compile() {
  // The vendor's engine shows the model even the entries that it cannot call.
  const bool shows_all = options_.style == ToolStyle::vendor && options_.generation >= 3;
  if (list_.tools.empty() && !shows_all) list_.expect_all_readable();
  warnings_ = list_.warnings;
  for (const ToolList::Unreadable& entry : list_.unreadable)
    warnings_.push_back(fmt::format("{}; it is left out", entry.reason));

  std::vector<Tool> tools = list_.tools;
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
    for (const ToolList::Unreadable& entry : list_.unreadable)
      entries.insert(entries.begin() + std::min(std::ssize(entries), std::ptrdiff_t(entry.place)),
                     entry.text);
  whole.text = list_text(entries);
  triggers_ = Triggers(whole.tools, warnings_);
  everything_ = std::make_shared<const Offer>(std::move(whole));
}

void Toolbox::suit(const Engine& engine) {
  const auto generation = static_cast<int>(engine.model().geometry().generation);
  if (std::exchange(options_.generation, generation) != generation) compile();
}

std::string Toolbox::as_shown(const Engine& engine, std::string_view calls) {
  if (calls.empty()) return {};
  suit(engine);
  Json list = Json::parse(calls);
  everything_->show(list);
  return list.dump();
}

std::shared_ptr<const Offer> Toolbox::offer(Engine& engine, std::string_view request,
                                            bool obeys_triggers, Room room,
                                            std::vector<std::string>& warnings) {
  suit(engine);
  warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
  if (everything_->tools.empty()) return everything_;

  Choice triggered = obeys_triggers ? triggers_.match(request) : Choice();
  const Choice chosen = choose(engine, request, triggered, room, warnings);
  std::erase_if(triggered, [&](std::size_t i) { return !std::ranges::binary_search(chosen, i); });
  if (chosen.size() == everything_->tools.size() && triggered.empty()) return everything_;
  return offers_.get({chosen, triggered}, 1, [&] {
    return std::make_shared<const Offer>(part_of(*everything_, chosen, triggered, options_.calls));
  });
}

// In their declared order. Those in `first` are taken before any other.
Toolbox::Choice Toolbox::choose(Engine& engine, std::string_view request, const Choice& first,
                                Room room, std::vector<std::string>& warnings) {
  count_tokens(engine);
  const std::size_t count = everything_->tools.size();
  const bool limited =
      options_.max_tools || engine.model().model().head(HeadKind::embedding) != nullptr;
  const std::size_t total =
      std::accumulate(token_counts_.begin(), token_counts_.end(), std::size_t{0});
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  const std::size_t smallest = *std::ranges::min_element(token_counts_);
  // A budget so large that it would crowd out every tool is cut, to share the room with them.
  const std::size_t space = smallest <= room.usual ? room.usual : std::max(room.most / 2, smallest);
  if (total <= space && (!limited || count <= limit)) return all_places(count);

  Choice order = ranking(engine, request);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t i) { return std::ranges::binary_search(first, i); });
  Choice chosen = take_in_order(order, space, warnings);
  if (!limited && chosen.size() < count)
    warnings.push_back(
        fmt::format("the {} tools take {} tokens and there is room for {}, so the {} that best "
                    "match the request are offered",
                    count, total, space, chosen.size()));
  return chosen;
}

// With a comma, and a token to spare for how pieces join where two tools meet.
void Toolbox::count_tokens(const Engine& engine) {
  if (!token_counts_.empty()) return;
  const Tokenizer& tokenizer = engine.model().tokenizer();
  for (const auto& [tool, keys] : everything_->shown) {
    const std::string_view start = std::string_view(tool.rendered).substr(0, kMostBytesRead);
    const std::size_t count =
        tokenizer.encode(start, {.dummy_prefix = false, .markers = false}).size();
    token_counts_.push_back(count * tool.rendered.size() / start.size() + 2);
  }
}

Toolbox::Choice Toolbox::ranking(Engine& engine, std::string_view request) {
  const std::vector<Tool>& tools = everything_->tools;
  const bool has_head = engine.model().model().head(HeadKind::embedding) != nullptr;
  if (!has_head && !index_) {
    index_.emplace();
    for (const ShownTool& shown : everything_->shown) index_->add(search_text(shown.tool));
  }
  const std::vector<double> scores =
      has_head ? embedding_scores(engine, request) : index_->scores(request);

  Choice order = all_places(tools.size());
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : tools[a].name < tools[b].name;
  });
  return order;
}

std::vector<double> Toolbox::embedding_scores(Engine& engine, std::string_view request) const {
  const std::vector<float> wanted = engine.embed(request);
  std::vector<double> scores;
  for (const auto& [tool, keys] : everything_->shown) {
    try {
      const std::vector<float> vector = engine.embed_once(tool.rendered);
      scores.push_back(std::inner_product(vector.begin(), vector.end(), wanted.begin(), 0.0));
    } catch (const ContextOverflow&) {
      scores.push_back(-INFINITY);  // it could never be offered either
    }
    if (std::isnan(scores.back()))
      fail(
          "the model's embeddings are not finite; `needle inspect --verify` finds damaged weights");
  }
  return scores;
}

Toolbox::Choice Toolbox::take_in_order(const Choice& ranking, std::size_t room,
                                       std::vector<std::string>& warnings) const {
  constexpr std::size_t kMostNamed = 10;
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  Choice chosen;
  std::vector<std::string> named;
  std::size_t skipped = 0;
  for (const std::size_t tool : ranking) {
    if (chosen.size() == limit) break;
    if (token_counts_[tool] <= room) {
      room -= token_counts_[tool];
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

}  // namespace needle
