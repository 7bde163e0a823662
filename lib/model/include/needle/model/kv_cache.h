#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/operands.h"
#include "needle/model/options.h"

namespace needle::model {

// Which earlier positions a token sees: the last `size`, its own included, and the sinks, which
// are positions that stay visible however old they are.
struct Window {
  std::size_t size = 0;  // 0 sees all
  std::vector<PositionRange> sinks;
  // Rising positions. The window stretches back to the last of them that the token has reached.
  std::vector<std::size_t> anchors;

  // The first position in the window of `position`.
  std::size_t start(std::size_t position) const;
};

// Keys and values, in pages of kPageSlots positions for all layers. A page that has left the window
// and holds no sink is used again, so memory follows sinks + window and not length. Sequences with
// one prefix borrow its pages.
//
// A position always has the same slot, and pages are listed in order. So attention adds up the
// same terms in the same order, whatever has happened to the cache.
class KvCache {
 public:
  struct Page {
    std::size_t first;  // position
    const std::uint8_t* bytes;
    std::uint8_t* own = nullptr;  // `bytes` again if the page is writable; null if borrowed
    std::uint32_t sinks = 0;      // a bit for each slot
    std::uint32_t hidden = 0;     // likewise
  };

  KvCache(std::size_t page_bytes, Window window);

  // Replaces the contents with these pages, without copying. They must outlive their use here.
  void borrow(std::span<const Page> pages);

  // Allocates now, so that extending to `end` one position at a time will not.
  void reserve(std::size_t end);

  // Adds pages for the range, which starts where the last one ended. Evicts the pages that have
  // left the window.
  void extend(PositionRange range);

  // These two take a position in the range that was last given to extend().
  std::uint8_t* page_to_write(std::size_t position) const { return pages_[index_of(position)].own; }
  void hide(std::size_t position);  // no later position will see it

  // The slots of a page that `position` sees. A `sliding_window` other than 0 also hides whatever
  // is that far back or more, even a sink.
  std::uint32_t visible_slots(const Page& page, std::size_t position,
                              std::size_t sliding_window) const;

  const Window& window() const { return window_; }
  void set_anchors(std::vector<std::size_t> anchors) { window_.anchors = std::move(anchors); }
  std::span<const Page> pages() const { return pages_; }

  // The most pages that it can list without allocating.
  std::size_t capacity() const { return pages_.capacity(); }

  // Its heap memory, in use or spare, without borrowed pages.
  std::size_t bytes() const;

 private:
  // Pages are not Buffers: in code that it optimises for size, GCC destroys those a byte at a time.
  struct alignas(kernels::kCacheLine) Line {
    std::uint8_t bytes[kernels::kCacheLine];
  };

  void allocate_page();
  std::size_t index_of(std::size_t position) const;
  std::uint32_t sinks_from(std::size_t first) const;
  std::uint8_t* take_page();

  std::size_t page_bytes_;
  Window window_;
  std::vector<Page> pages_;  // in position order
  std::vector<std::unique_ptr<Line[]>> memory_;
  std::size_t touched_ = 0;           // how many of memory_ have ever been used
  std::vector<std::uint8_t*> spare_;  // pages that were used, and are free again
};

}  // namespace needle::model
