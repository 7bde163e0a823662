#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "serve/access.h"
#include "serve/complete.h"

namespace needle::cli::serve {

// Finds a request's route, and turns whatever goes wrong into a response of that route's shape.
class Service final : public http::Handler {
 public:
  Service(Backend& backend, std::shared_ptr<Conversation> held, Access access,
          std::size_t max_body_bytes);

  bool admit(http::Exchange& exchange) noexcept override;
  void handle(http::Exchange& exchange, std::string_view body) noexcept override;
  void refuse(http::Exchange& exchange, int status) noexcept override;

 private:
  struct Route {
    const char* method;
    std::string path;
    std::function<void(http::Exchange& exchange, std::string_view body)> answer;
  };

  void add_fixed(std::string path, const Json& response);
  const Route& route_for(http::Exchange& exchange) const;

  VendorRoutes vendor_;
  Access access_;
  std::size_t max_body_bytes_;
  std::vector<Route> routes_;
};

}  // namespace needle::cli::serve
