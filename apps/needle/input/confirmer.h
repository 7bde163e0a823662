#pragma once

#include "needle/formats/json.h"

namespace needle::cli {

// Asks on the controlling terminal, since standard input may be carrying the requests.
class Confirmer {
 public:
  Confirmer();
  Confirmer(const Confirmer&) = delete;
  Confirmer& operator=(const Confirmer&) = delete;
  ~Confirmer();

  bool can_ask() const { return terminal_ >= 0; }

  // Only "y" or "yes", typed after the question, allows the call.
  bool allows(const Json& call) const;

 private:
  int terminal_;
};

}  // namespace needle::cli
