#pragma once

#include <memory>
#include <mutex>

#include "serve/backend.h"
#include "serve/fields.h"

namespace needle::cli::serve {

// The vendor's POST /complete and POST /reset, with the one conversation that they hold.
class VendorRoutes {
 public:
  VendorRoutes(Backend& backend, std::shared_ptr<Conversation> held)
      : backend_(backend), held_(std::move(held)) {}

  void complete(http::Exchange& exchange, const Json& body);
  void reset(http::Exchange& exchange);

 private:
  Reply next_turn(const http::Exchange& exchange, Fields& body, const DecodeOptions& options);
  Reply lone_query(const http::Exchange& exchange, Fields& body, const DecodeOptions& options);

  Backend& backend_;
  std::mutex turn_mutex_;               // a conversation takes one turn at a time
  std::shared_ptr<Conversation> held_;  // used on the engine's thread
};

}  // namespace needle::cli::serve
