#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "serve/access.h"
#include "serve/backend.h"

namespace needle::cli::serve {

struct Limits {
  std::size_t max_body = std::size_t{4} << 20;
  std::size_t max_queue = 256;
};

// Finds a request's route, and turns whatever goes wrong into a response of that route's shape.
class Service final : public http::Handler {
 public:
  Service(OpenedModel opened, Engine& engine, api::Defaults defaults,
          std::shared_ptr<Conversation> held, Access access, Limits limits);

  const std::string& model_name() const { return backend_.model_name(); }

  bool admit(const std::shared_ptr<http::Exchange>& exchange) override;
  void handle(const std::shared_ptr<http::Exchange>& exchange, std::string body) override;
  void refuse(const std::shared_ptr<http::Exchange>& exchange, http::Refusal refusal) override;

 private:
  // A POST takes a place in the queue and goes to a worker. A GET has a fixed response.
  struct Route {
    const char* method;
    std::string path;
    std::function<void(const Respond& respond, std::string_view body)> answer;
  };

  void add_post(std::string path, void (Backend::*answer)(const Respond&, const Json&));
  void add_get(std::string path, const Json& response);
  const Route& route_for(http::Exchange& exchange) const;

  Access access_;
  Limits limits_;
  std::atomic<std::size_t> queued_ = 0;
  Backend backend_;
  std::vector<Route> routes_;
  http::Workers workers_{3};  // last, as its threads use the rest
};

}  // namespace needle::cli::serve
