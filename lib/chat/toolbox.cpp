#include "needle/chat/toolbox.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "needle/chat/prompt.h"

namespace needle {
namespace {

constexpr std::size_t kOffersKept = 16;

// A longer tool fits no context, so its start is enough to judge it by.
constexpr std::size_t kMostBytesRead = std::size_t{1} << 20;

std::shared_ptr<const Offer> make_offer(std::vector<Tool> tools, CallLimits calls) {
  Grammar grammar = Grammar::for_tools(tools, calls);
  return std::make_shared<const Offer>(Offer{std::move(tools), std::move(grammar)});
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

Toolbox::Toolbox(std::vector<Tool> tools, ToolboxOptions options)
    : options_(options),
      everything_(make_offer(std::move(tools), options.calls)),
      offers_(kOffersKept) {
  const std::vector<std::string> impossible = everything_->grammar.left_out();
  if (impossible.empty()) return;
  for (const std::string& name : impossible)
    left_out_.push_back(
        fmt::format("tool {} is left out: no arguments can satisfy its schema", name));
  std::vector<Tool> possible = everything_->tools;
  std::erase_if(possible,
                [&](const Tool& tool) { return std::ranges::count(impossible, tool.name) != 0; });
  everything_ = make_offer(std::move(possible), options.calls);
}

std::shared_ptr<const Offer> Toolbox::offer(Engine& engine, std::string_view request, Room room,
                                            std::vector<std::string>& warnings) {
  warnings.insert(warnings.end(), left_out_.begin(), left_out_.end());
  const std::size_t count = everything_->tools.size();
  if (count == 0) return everything_;
  count_tokens(engine);

  const bool limited =
      options_.max_tools || engine.model().model().head(HeadKind::embedding) != nullptr;
  const std::size_t total =
      std::accumulate(token_counts_.begin(), token_counts_.end(), std::size_t{0});
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  const std::size_t smallest = *std::ranges::min_element(token_counts_);
  // A budget so large that it would crowd out every tool is cut, to share the room with them.
  const std::size_t space = smallest <= room.usual ? room.usual : std::max(room.most / 2, smallest);
  if (total <= space && (!limited || count <= limit)) return everything_;

  const std::vector<std::size_t> chosen = take_in_order(ranking(engine, request), space, warnings);
  if (!limited && chosen.size() < count)
    warnings.push_back(
        fmt::format("the {} tools take {} tokens and there is room for {}, so the {} that best "
                    "match the request are offered",
                    count, total, space, chosen.size()));
  return offer_of(chosen);
}

// With a comma, and a token to spare for how pieces join where two tools meet.
void Toolbox::count_tokens(const Engine& engine) {
  if (!token_counts_.empty()) return;
  const Tokenizer& tokenizer = engine.model().tokenizer();
  for (const Tool& tool : everything_->tools) {
    const std::string_view start = std::string_view(tool.rendered).substr(0, kMostBytesRead);
    const std::size_t count =
        tokenizer.encode(start, {.dummy_prefix = false, .markers = false}).size();
    token_counts_.push_back(count * tool.rendered.size() / start.size() + 2);
  }
}

std::vector<std::size_t> Toolbox::ranking(Engine& engine, std::string_view request) {
  const std::vector<Tool>& tools = everything_->tools;
  const bool has_head = engine.model().model().head(HeadKind::embedding) != nullptr;
  if (!has_head && !index_) {
    index_.emplace();
    for (const Tool& tool : tools) index_->add(search_text(tool));
  }
  const std::vector<double> scores =
      has_head ? embedding_scores(engine, request) : index_->scores(request);

  std::vector<std::size_t> order(tools.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : tools[a].name < tools[b].name;
  });
  return order;
}

std::vector<double> Toolbox::embedding_scores(Engine& engine, std::string_view request) const {
  const std::vector<float> wanted = engine.embed(request);
  std::vector<double> scores;
  for (const Tool& tool : everything_->tools) {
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

std::vector<std::size_t> Toolbox::take_in_order(std::span<const std::size_t> ranking,
                                                std::size_t room,
                                                std::vector<std::string>& warnings) const {
  constexpr std::size_t kMostNamed = 10;
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  std::vector<std::size_t> chosen;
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

std::shared_ptr<const Offer> Toolbox::offer_of(const std::vector<std::size_t>& chosen) {
  return offers_.get(chosen, 1, [&] {
    std::vector<Tool> tools;
    tools.reserve(chosen.size());
    for (const std::size_t tool : chosen) tools.push_back(everything_->tools[tool]);
    return make_offer(std::move(tools), options_.calls);
  });
}

}  // namespace needle
