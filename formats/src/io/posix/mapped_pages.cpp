// Reading a mapped file past its end raises SIGBUS, and another process can shorten the file at any
// time. A guard turns the whole mapping into zeros instead, and the program goes on until it asks
// has_faulted(). Any other SIGBUS goes to the handler that was there before the first guard.
#include <atomic>
#include <csignal>

#include <sys/mman.h>
#include <unistd.h>

#include "io/posix/failure.h"
#include "needle/formats/io/system.h"

namespace needle::io {

// A signal handler can take no lock. So guards form a list that only grows, and are reused.
struct MappedPages::Guard {
  std::atomic<bool> in_use = true;
  std::atomic<const std::uint8_t*> start = nullptr;  // set after `size`; null while unused
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> faulted = false;
  Guard* next = nullptr;
};

namespace {

std::atomic<MappedPages::Guard*> all_guards = nullptr;
struct sigaction previous_action;

MappedPages::Guard* claim_guard() {
  for (MappedPages::Guard* guard = all_guards; guard != nullptr; guard = guard->next)
    if (!guard->in_use.exchange(true)) return guard;
  auto* guard = new MappedPages::Guard;
  guard->next = all_guards;
  while (!all_guards.compare_exchange_weak(guard->next, guard)) continue;
  return guard;
}

// False if the address is in no guarded mapping.
bool replace_with_zeros(const void* address) {
  for (MappedPages::Guard* guard = all_guards; guard != nullptr; guard = guard->next) {
    const std::uint8_t* start = guard->start;
    const std::size_t size = guard->size;
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
    // `start` is read again in case another thread has just reused the guard.
    if (start == nullptr || offset >= size || start != guard->start) continue;
    guard->faulted = true;
    return ::mmap(const_cast<std::uint8_t*>(start), size, PROT_READ,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int number, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code == BUS_ADRERR || info->si_code == BUS_OBJERR;
  const int saved_errno = errno;
  const bool handled = is_fault && replace_with_zeros(info->si_addr);
  errno = saved_errno;
  if (handled) return;

  if (previous_action.sa_handler == SIG_IGN && !is_fault) return;
  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(number, info, context);
  } else {
    previous_action.sa_handler(number);
  }
}

bool install_handler() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  return ::sigaction(SIGBUS, &action, &previous_action) == 0;
}

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

MappedPages::MappedPages(const File& file, std::size_t size) : guard_(claim_guard()) {
  [[maybe_unused]] static const bool installed = install_handler();
  const void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.handle_, 0);
  if (address == MAP_FAILED) {
    guard_->in_use = false;
    fail_to(fmt::format("map {} bytes", size));
  }
  bytes_ = {static_cast<const std::uint8_t*>(address), size};
  guard_->faulted = false;
  guard_->size = size;
  guard_->start = bytes_.data();
}

MappedPages::~MappedPages() {
  guard_->start = nullptr;
  guard_->in_use = false;
  ::munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size());
}

bool MappedPages::has_faulted() const { return guard_->faulted; }

void MappedPages::release(ByteSpan part) const {
  const std::size_t page = page_size();
  const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
  const std::size_t first = (offset + page - 1) / page * page;
  const std::size_t end = (offset + part.size()) / page * page;
  if (first < end) ::madvise(const_cast<std::uint8_t*>(&bytes_[first]), end - first, MADV_DONTNEED);
}

void MappedPages::expect_scattered_reads(ByteSpan part) const {
  const std::size_t lead = static_cast<std::size_t>(part.data() - bytes_.data()) % page_size();
  // Without the second, each page would come from the disk on its own.
  for (const int advice : {MADV_RANDOM, MADV_WILLNEED})
    ::madvise(const_cast<std::uint8_t*>(part.data() - lead), lead + part.size(), advice);
}

}  // namespace needle::io
