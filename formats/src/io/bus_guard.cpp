#include "io/bus_guard.h"

#include <atomic>
#include <cerrno>
#include <csignal>

#include <sys/mman.h>

namespace needle::io {

// A signal handler can take no lock. So regions form a list that only grows, and are reused.
struct BusGuard::Region {
  std::atomic<bool> in_use = true;
  std::atomic<const std::uint8_t*> start = nullptr;  // set after `size`; null while unused
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> faulted = false;
  Region* next = nullptr;
};

namespace {

std::atomic<BusGuard::Region*> all_regions = nullptr;
struct sigaction previous_action;

BusGuard::Region* claim_region() {
  for (BusGuard::Region* region = all_regions; region != nullptr; region = region->next)
    if (!region->in_use.exchange(true)) return region;
  auto* region = new BusGuard::Region;
  region->next = all_regions;
  while (!all_regions.compare_exchange_weak(region->next, region)) continue;
  return region;
}

// False if the address is in no guarded mapping.
bool replace_with_zeros(const void* address) {
  for (BusGuard::Region* region = all_regions; region != nullptr; region = region->next) {
    const std::uint8_t* start = region->start;
    const std::size_t size = region->size;
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
    // `start` is read again in case another thread has just reused the region.
    if (start == nullptr || offset >= size || start != region->start) continue;
    region->faulted = true;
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

}  // namespace

BusGuard::BusGuard(ByteSpan mapping) : region_(claim_region()) {
  [[maybe_unused]] static const bool installed = install_handler();
  region_->faulted = false;
  region_->size = mapping.size();
  region_->start = mapping.data();
}

BusGuard::~BusGuard() {
  region_->start = nullptr;
  region_->in_use = false;
}

bool BusGuard::has_faulted() const { return region_->faulted; }

}  // namespace needle::io
