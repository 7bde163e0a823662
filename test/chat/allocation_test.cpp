#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "needle/model/forward.h"
#include "support/catch.h"
#include "support/files.h"

namespace {

std::atomic<std::size_t> allocations;

void* counted(std::size_t size, std::align_val_t alignment = std::align_val_t{16}) {
  ++allocations;
  void* memory = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof memory);
  if (posix_memalign(&memory, boundary, size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

// Out of line, or GCC sees free() given what operator new returned, and warns.
// NOLINTBEGIN(*-no-malloc)
void* operator new(std::size_t size) { return counted(size); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return counted(size); }
void* operator new(std::size_t size, std::align_val_t to) { return counted(size, to); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}
// NOLINTEND(*-no-malloc)

namespace needle {
namespace {

TEST_CASE("a decode step allocates nothing") {
  const std::string name = GENERATE("gen2-plain", "gen3-plain");
  const std::size_t window = GENERATE(0, 40);
  const std::size_t threads = GENERATE(1, 2);
  CAPTURE(name, window, threads);
  const Model model(Archive::open(test::project_path("test/data/cases/" + name + ".cact")));
  model::ForwardPass pass(model, {.threads = threads});
  constexpr HeadKind kHeads[] = {HeadKind::confidence};
  constexpr std::size_t kLength = 200;
  const std::vector<TokenId> prompt(21, 40);

  const std::size_t at_start = allocations;
  model::Sequence sequence(model, {window, {{0, prompt.size()}}}, kHeads);
  sequence.reserve(kLength);
  const std::size_t last = pass.run(sequence, prompt);
  pass.logits({&last, 1});
  const std::size_t after_prompt = allocations;
  for (TokenId token = 100; sequence.length() < kLength; ++token) {
    const std::size_t row = pass.run(sequence, {&token, 1});
    pass.logits({&row, 1});
  }
  const std::size_t at_end = allocations;
  CHECK(after_prompt > at_start);  // so the count works
  CHECK(at_end == after_prompt);
}

}  // namespace
}  // namespace needle
