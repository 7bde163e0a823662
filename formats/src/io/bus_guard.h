#pragma once

#include "needle/formats/bytes.h"

namespace needle::io {

// Reading a mapped file past its end raises SIGBUS, and another process can shorten the file at any
// time. While a guard exists, such a read turns the whole mapping into zeros instead, and the
// program goes on until it asks has_faulted(). Any other SIGBUS goes to the handler that was there
// before the first guard.
class BusGuard {
 public:
  struct Region;

  explicit BusGuard(ByteSpan mapping);
  BusGuard(const BusGuard&) = delete;
  BusGuard& operator=(const BusGuard&) = delete;
  ~BusGuard();

  bool has_faulted() const;

 private:
  Region* region_;
};

}  // namespace needle::io
