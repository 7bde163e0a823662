#include "serve/service.h"

#include <algorithm>
#include <ctime>

#include <spdlog/spdlog.h>

#include "needle/formats/text/unicode.h"
#include "serve/openai.h"

namespace needle::cli::serve {
namespace {

constexpr const char* kHealth = "/health";

Json json_in(std::string_view body) {
  return within("the body", [&] { return Json::parse(decode_text(bytes_of(body))); });
}

void respond_with(http::Exchange& exchange, const HttpError& error) {
  spdlog::debug("{} {:.200}: {} {}", exchange.method(), exchange.path(), error.status,
                error.what());
  if (error.status == 503) exchange.set_header("Retry-After", "1");
  const bool is_openai = exchange.path().starts_with("/v1/");
  const Json body =
      is_openai ? error.in_openai_shape() : Reply::refusal(Error(error.what())).envelope();
  exchange.respond(error.status, body.dump());
}

}  // namespace

Service::Service(Backend& backend, std::shared_ptr<Conversation> held, Access access,
                 std::size_t max_body_bytes)
    : vendor_(backend, std::move(held)),
      access_(std::move(access)),
      max_body_bytes_(max_body_bytes) {
  using http::Exchange;
  routes_ = {
      {"POST", "/complete",
       [this](Exchange& exchange, std::string_view body) {
         vendor_.complete(exchange, json_in(body));
       }},
      {"POST", "/reset",
       [this](Exchange& exchange, std::string_view /*body*/) { vendor_.reset(exchange); }},
      {"POST", "/v1/chat/completions",
       [&backend](Exchange& exchange, std::string_view body) {
         chat_completions(backend, exchange, json_in(body));
       }},
      {"POST", "/v1/embeddings",
       [&backend](Exchange& exchange, std::string_view body) {
         embeddings(backend, exchange, json_in(body));
       }},
  };
  const std::string& name = backend.model_name();
  const Json model = Json::Object{
      {"id", name}, {"object", "model"}, {"created", std::time(nullptr)}, {"owned_by", "needle"}};
  add_fixed(kHealth, Json::Object{{"status", "ok"}});
  add_fixed("/model", Json::Object{{"name", name}});
  add_fixed("/v1/models", Json::Object{{"object", "list"}, {"data", Json::Array(1, model)}});
  add_fixed("/v1/models/" + name, model);
}

void Service::add_fixed(std::string path, const Json& response) {
  routes_.push_back({"GET", std::move(path),
                     [text = response.dump()](http::Exchange& exchange, std::string_view /*body*/) {
                       exchange.respond(200, text);
                     }});
}

const Service::Route& Service::route_for(http::Exchange& exchange) const {
  const auto route = std::ranges::find(routes_, exchange.path(), &Route::path);
  if (route == routes_.end()) {
    std::string known;
    for (const Route& each : routes_) known += (known.empty() ? "" : ", ") + each.path;
    throw HttpError(
        404, "not_found",
        fmt::format("found the path {:.200}; expected one of {}", exchange.path(), known));
  }
  if ((exchange.method() == "HEAD" ? "GET" : exchange.method()) != route->method) {
    exchange.set_header("Allow", route->method);
    throw HttpError(
        405, "method_not_allowed",
        fmt::format("{}: found {}; expected {}", route->path, exchange.method(), route->method));
  }
  return *route;
}

bool Service::admit(http::Exchange& exchange) noexcept {
  try {
    access_.check_site(exchange);
    if (exchange.path() != kHealth) access_.check_key(exchange);
    route_for(exchange);
    return true;
  } catch (...) {
    respond_with(exchange, HttpError::current());
    return false;
  }
}

void Service::handle(http::Exchange& exchange, std::string_view body) noexcept {
  try {
    const Clock::time_point start = Clock::now();
    route_for(exchange).answer(exchange, body);
    spdlog::debug("{} {}: {:.1f} ms", exchange.method(), exchange.path(),
                  std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  } catch (...) {
    respond_with(exchange, HttpError::current());
  }
}

void Service::refuse(http::Exchange& exchange, int status) noexcept {
  if (status == 413)
    respond_with(exchange,
                 {status, "body_too_large",
                  fmt::format("the body is over the --max-body of {} bytes", max_body_bytes_)});
  else
    respond_with(exchange,
                 {status, "bad_request",
                  "the request is not HTTP, or its head is too large, or it came too slowly"});
}

}  // namespace needle::cli::serve
