#include "needle/model/kv_cache.h"

#include <algorithm>
#include <cstring>

#include "needle/kernels/processors.h"

namespace needle::model {
namespace {

using kernels::kPageSlots;

// The slots that `range` covers in the page that starts at `first`.
std::uint32_t slots_in(PositionRange range, std::size_t first) {
  const auto below = [first](std::size_t position) {
    return (std::uint64_t{1} << (std::clamp(position, first, first + kPageSlots) - first)) - 1;
  };
  return static_cast<std::uint32_t>(below(range.end) & ~below(range.first));
}

// The last `size` positions up to `position`; all of them if size is 0.
PositionRange last(std::size_t size, std::size_t position) {
  return {size == 0 || size > position ? 0 : position + 1 - size, position + 1};
}

}  // namespace

std::size_t Window::start(std::size_t position) const {
  const std::size_t first = last(size, position).first;
  const auto next = std::ranges::upper_bound(anchors, position);
  return next == anchors.begin() ? first : std::min(first, *std::prev(next));
}

KvCache::KvCache(std::size_t page_bytes, Window window)
    : page_bytes_(page_bytes), window_(std::move(window)) {}

std::uint32_t KvCache::sinks_from(std::size_t first) const {
  std::uint32_t slots = 0;
  for (const PositionRange& sink : window_.sinks) slots |= slots_in(sink, first);
  return slots;
}

void KvCache::borrow(std::span<const Page> pages) {
  for (const Page& page : pages_)
    if (page.own != nullptr) spare_.push_back(page.own);
  pages_.clear();
  for (const Page& page : pages)
    pages_.push_back({.first = page.first, .bytes = page.bytes, .sinks = sinks_from(page.first)});
}

void KvCache::reserve(std::size_t end) {
  const std::size_t from = pages_.empty() ? 0 : pages_.back().first;
  std::size_t wanted = 0;
  std::size_t evictable = 0;  // pages with no sink: only a window's worth exist at once
  for (std::size_t first = from; first < end; first += kPageSlots)
    ++(window_.size == 0 || sinks_from(first) != 0 ? wanted : evictable);
  const std::size_t widest = std::max(window_.size, end - window_.start(end));
  wanted += std::min(evictable, kernels::divide_up(widest, kPageSlots) + 1);

  pages_.reserve(pages_.size() + wanted);
  while (spare_.size() + memory_.size() - touched_ < wanted) allocate_page();
  spare_.reserve(memory_.size());
}

void KvCache::allocate_page() {
  memory_.push_back(
      std::unique_ptr<Line[]>(new Line[kernels::divide_up(page_bytes_, sizeof(Line))]));
}

std::uint8_t* KvCache::take_page() {
  if (!spare_.empty()) {
    std::uint8_t* page = spare_.back();
    spare_.pop_back();
    return page;
  }
  if (touched_ == memory_.size()) allocate_page();
  auto* page = reinterpret_cast<std::uint8_t*>(memory_[touched_++].get());
  kernels::prefault(page, page_bytes_);
  std::memset(page, 0, page_bytes_);
  return page;
}

void KvCache::extend(PositionRange range) {
  const std::size_t oldest = window_.start(range.first);
  const auto is_past = [oldest](const Page& page) {
    return page.sinks == 0 && page.first + kPageSlots <= oldest;
  };
  for (const Page& page : pages_)
    if (is_past(page) && page.own != nullptr) spare_.push_back(page.own);
  std::erase_if(pages_, is_past);

  if (range.first % kPageSlots != 0 && pages_.back().own == nullptr) {
    Page& unfinished = pages_.back();
    unfinished.own = take_page();
    std::memcpy(unfinished.own, unfinished.bytes, page_bytes_);
    unfinished.bytes = unfinished.own;
  }
  for (std::size_t first = kernels::round_up(range.first, kPageSlots); first < range.end;
       first += kPageSlots) {
    std::uint8_t* page = take_page();
    pages_.push_back({first, page, page, sinks_from(first)});
  }
}

std::size_t KvCache::bytes() const {
  return memory_.size() * page_bytes_ + kernels::heap_bytes(memory_) + kernels::heap_bytes(pages_) +
         kernels::heap_bytes(spare_) + kernels::heap_bytes(window_.sinks) +
         kernels::heap_bytes(window_.anchors);
}

std::size_t KvCache::index_of(std::size_t position) const {
  return pages_.size() - 1 - (pages_.back().first / kPageSlots - position / kPageSlots);
}

void KvCache::hide(std::size_t position) {
  pages_[index_of(position)].hidden |= 1U << position % kPageSlots;
}

std::uint32_t KvCache::visible_slots(const Page& page, std::size_t position,
                                     std::size_t sliding_window) const {
  const auto recent = [&](std::size_t size) { return slots_in(last(size, position), page.first); };
  const std::uint32_t in_window = slots_in({window_.start(position), position + 1}, page.first);
  return ((page.sinks | in_window) & recent(sliding_window) & ~page.hidden) | recent(1);
}

}  // namespace needle::model
