#include "needle/tools/toolbox.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bm25.h"
#include "needle/text/tokenizer.h"
#include "style.h"
#include "triggers.h"

namespace needle {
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

std::size_t heap_bytes(const Json& value) {
  if (value.is_string()) return value.as_string().capacity();
  std::size_t bytes = 0;
  if (value.is_array())
    for (const Json& item : value.as_array()) bytes += sizeof item + heap_bytes(item);
  if (value.is_object())
    for (const Json::Member& member : value.as_object())
      bytes += sizeof member + member.key.capacity() + heap_bytes(member.value);
  return bytes;
}

Digest key_of(const ToolList& list, const ToolboxOptions& options) {
  Json::Array parts{
      options.max_tools,        options.calls.least, options.calls.most, options.local_times,
      to_string(options.style), options.generation,  options.is_strict,  list.warnings};
  for (const Tool& tool : list.tools)
    parts.emplace_back(Json::Array{tool.rendered, tool.declared, tool.triggers, tool.extracts,
                                   tool.is_read_only, tool.is_destructive});
  for (const ToolList::Unreadable& entry : list.unreadable)
    parts.emplace_back(Json::Array{entry.place, entry.text});
  return digest_of(bytes_of(Json(std::move(parts)).dump()));
}

}  // namespace

Toolbox::Toolbox(ToolList list, ToolboxOptions options)
    : list_(std::move(list)), options_(options) {
  // The vendor's engine shows the model even the entries that it cannot call.
  const bool shows_all = options_.style == ToolStyle::vendor && options_.generation >= 3;
  if (options_.is_strict || (list_.tools.empty() && !shows_all)) list_.expect_all_readable();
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
              (options_.is_strict ? Grammar::for_tools : Grammar::for_readable_tools)(
                  callable, options_.calls)};

  Places kept;
  std::vector<std::string_view> entries;
  for (std::size_t i = 0; i < callable.size(); ++i) {
    if (const std::optional<std::string> why = whole.grammar.why_left_out(callable[i].name)) {
      warnings_.push_back(fmt::format("tool {} is left out: {}", whole.tools[i].name, *why));
      left_out_.push_back(whole.tools[i].name);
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
  triggers_ = std::make_unique<const Triggers>(whole.tools, warnings_);
  everything_ = std::make_shared<const Offer>(std::move(whole));
}

Toolbox::~Toolbox() = default;

std::string Toolbox::stored_form() const {
  const bool is_vendor = options_.style == ToolStyle::vendor;
  Json::Array list;
  for (const Tool& tool : list_.tools) {
    const bool keeps_all = is_vendor && !tool.declared.empty();
    Json& stored = list.emplace_back(Json::parse(keeps_all ? tool.declared : tool.rendered));
    if (!tool.triggers.empty()) stored.set("triggers", tool.triggers);
    Json::Object hints;
    if (tool.is_read_only) hints.push_back({"readOnlyHint", *tool.is_read_only});
    if (tool.is_destructive) hints.push_back({"destructiveHint", true});
    if (keeps_all || hints.empty()) continue;
    stored.set("annotations", std::move(hints));
    // Beside "parameters", this style would show the model the annotations too.
    for (Json::Member& member : stored.as_object())
      if (is_vendor && member.key == "parameters") member.key = "inputSchema";
  }
  return Json(std::move(list)).dump();
}

std::size_t Toolbox::bytes() const {
  // A tool is held as it was given, and in the offer as the caller's and as the model's.
  constexpr std::size_t kCopies = 3;
  constexpr std::size_t kIndexBytesPerByte = 16;
  std::size_t bytes = everything_->grammar.bytes() + triggers_->bytes();
  for (const Tool& tool : list_.tools)
    bytes += kCopies * (sizeof tool + heap_bytes(tool.parameters) + tool.declared.size()) +
             (kCopies + kIndexBytesPerByte) * tool.rendered.size();
  for (const ToolList::Unreadable& entry : list_.unreadable)
    bytes += 2 * (entry.text.size() + entry.reason.size());
  return bytes;
}

Toolbox::Places Toolbox::triggered_by(std::string_view request,
                                      std::vector<std::string>& warnings) const {
  return triggers_->match(request, warnings);
}

const std::vector<std::size_t>& Toolbox::token_counts(const Tokenizer& tokenizer) const {
  std::call_once(counted_, [&] {
    std::vector<std::size_t> counts;
    for (const ShownTool& shown : everything_->shown) {
      const std::string& text = shown.tool.rendered;
      const std::string_view start = std::string_view(text).substr(0, kMostBytesRead);
      const std::size_t count =
          tokenizer.encode(start, {.dummy_prefix = false, .markers = false}).size();
      // With a comma, and a token to spare for how pieces join where two tools meet.
      counts.push_back(saturated_size(std::uint64_t{count} * text.size() / start.size() + 2));
    }
    token_counts_ = std::move(counts);
  });
  return token_counts_;
}

// An answer's budget that would crowd out every tool is cut, to share the positions with them. If
// no tool fits even so, the smallest is offered, and the caller finds that the prompt overflows.
std::size_t Toolbox::usable(const ToolRoom& room) const {
  const std::size_t smallest = std::ranges::min(token_counts(room.tokenizer));
  return smallest <= room.usual ? room.usual : std::max(room.most / 2, smallest);
}

bool Toolbox::needs_ranking(const ToolRoom& room) const {
  const std::vector<std::size_t>& counts = token_counts(room.tokenizer);
  if (counts.empty()) return false;
  const bool is_limited = options_.max_tools || room.ranks_by_embedding;
  return std::reduce(counts.begin(), counts.end()) > usable(room) ||
         (is_limited &&
          counts.size() > options_.max_tools.value_or(ToolboxOptions::kUsualMostTools));
}

std::vector<double> Toolbox::keyword_scores(std::string_view request) const {
  std::call_once(indexed_, [this] {
    auto index = std::make_unique<Bm25>();
    for (const ShownTool& shown : everything_->shown) index->add(search_text(shown.tool));
    index_ = std::move(index);
  });
  return index_->scores(request);
}

std::shared_ptr<const Offer> Toolbox::offer(const ToolRoom& room, std::span<const double> scores,
                                            Places triggered,
                                            std::vector<std::string>& warnings) const {
  warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
  if (scores.empty() && triggered.empty()) return everything_;

  const std::vector<std::size_t>& counts = token_counts(room.tokenizer);
  const Places chosen =
      scores.empty() ? all_places(counts.size()) : take_in_order(room, scores, triggered, warnings);
  if (!options_.max_tools && !room.ranks_by_embedding && chosen.size() < counts.size())
    warnings.push_back(fmt::format(
        "the {} tools take {} tokens and there is room for {}, so the {} that best "
        "match the request are offered",
        counts.size(), std::reduce(counts.begin(), counts.end()), usable(room), chosen.size()));
  std::erase_if(triggered, [&](std::size_t i) { return !std::ranges::binary_search(chosen, i); });
  return std::make_shared<const Offer>(part_of(*everything_, chosen, triggered, options_.calls));
}

// Those in `first`, then the best scores, with ties by name, for as long as they fit.
Toolbox::Places Toolbox::take_in_order(const ToolRoom& room, std::span<const double> scores,
                                       const Places& first,
                                       std::vector<std::string>& warnings) const {
  Places ranking = all_places(scores.size());
  std::ranges::sort(ranking, {}, [&](std::size_t i) {
    return std::tuple(!std::ranges::binary_search(first, i), -scores[i],
                      std::string_view(everything_->tools[i].name));
  });
  std::size_t tokens_left = usable(room);
  constexpr std::size_t kMostNamed = 10;
  const std::size_t limit = options_.max_tools.value_or(ToolboxOptions::kUsualMostTools);
  Places chosen;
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

std::shared_ptr<const Toolbox> ToolCache::find(const ToolList& list,
                                               const ToolboxOptions& options) {
  const Digest key = key_of(list, options);
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const Toolbox>* kept = toolboxes_.find(key);
  return kept != nullptr ? *kept : nullptr;
}

std::shared_ptr<const Toolbox> ToolCache::get(const ToolList& list, const ToolboxOptions& options) {
  if (std::shared_ptr<const Toolbox> kept = find(list, options)) return kept;
  const Digest key = key_of(list, options);
  auto toolbox = std::make_shared<const Toolbox>(list, options);
  const std::size_t bytes = toolbox->bytes();
  const std::lock_guard lock(mutex_);
  toolboxes_.insert(key, toolbox, bytes);
  return toolbox;
}

}  // namespace needle
