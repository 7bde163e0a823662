#pragma once

#include <memory>

#include "serve/backend.h"

namespace needle::cli::serve {

// The vendor's POST /complete and POST /reset, with the one conversation that they hold.
class VendorRoutes {
 public:
  VendorRoutes(Backend& backend, std::shared_ptr<Conversation> held)
      : backend_(backend), held_(std::move(held)) {}

  void complete(const Respond& respond, const Json& body);
  void reset(const Respond& respond);

 private:
  void next_turn(const Respond& respond, Fields& body, const DecodeOptions& options);
  void lone_query(const Respond& respond, Fields& body, const DecodeOptions& options);

  Backend& backend_;
  std::shared_ptr<Conversation> held_;  // used on the engine's thread
};

}  // namespace needle::cli::serve
