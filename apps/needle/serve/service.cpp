#include "serve/service.h"

#include <algorithm>
#include <ctime>

#include "needle/formats/text/unicode.h"

namespace needle::cli::serve {
namespace {

constexpr const char* kHealth = "/health";

Json json_in(const Respond& respond, std::string_view body) {
  return within("the body", [&] {
    std::string text(decode_text(bytes_of(body)));
    if (Json::mend_surrogates(text)) respond->warn("half of a surrogate pair was read as U+FFFD");
    return Json::parse(text);
  });
}

}  // namespace

Service::Service(OpenedModel opened, Engine& engine, api::Defaults defaults,
                 std::shared_ptr<Conversation> held, Access access, Limits limits)
    : access_(std::move(access)),
      limits_(limits),
      backend_(std::move(opened), engine, std::move(defaults), std::move(held)) {
  add_post("/complete", &Backend::complete);
  routes_.push_back({"POST", "/reset", [this](const Respond& respond, std::string_view /*body*/) {
                       backend_.reset(respond);
                     }});
  add_post("/v1/chat/completions", &Backend::chat_completions);
  add_post("/v1/responses", &Backend::responses);
  add_post("/v1/embeddings", &Backend::embeddings);
  const std::string& name = backend_.model_name();
  const Json model = Json::Object{
      {"id", name}, {"object", "model"}, {"created", std::time(nullptr)}, {"owned_by", "needle"}};
  add_get(kHealth, Json::Object{{"status", "ok"}});
  add_get("/model", Json::Object{{"name", name}});
  add_get("/v1/models", Json::Object{{"object", "list"}, {"data", Json::Array(1, model)}});
  add_get("/v1/models/" + name, model);
}

void Service::add_post(std::string path, void (Backend::*answer)(const Respond&, const Json&)) {
  routes_.push_back(
      {"POST", std::move(path), [this, answer](const Respond& respond, std::string_view body) {
         (backend_.*answer)(respond, json_in(respond, body));
       }});
}

void Service::add_get(std::string path, const Json& response) {
  routes_.push_back(
      {"GET", std::move(path),
       [response](const Respond& respond, std::string_view /*body*/) { respond->send(response); }});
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
        fmt::format("{}: found {}; expected {}{}", route->path, exchange.method(), route->method,
                    exchange.method() == "OPTIONS" ? ". A web page needs --allow-origin" : ""));
  }
  return *route;
}

bool Service::admit(const std::shared_ptr<http::Exchange>& exchange) {
  bool is_admitted = false;
  Responder(exchange).attempt([&] {
    access_.check_site(*exchange);
    if (!access_.is_preflight(*exchange)) {  // a browser sends no key with one
      if (exchange->path() != kHealth) access_.check_key(*exchange);
      route_for(*exchange);
    }
    is_admitted = true;
  });
  return is_admitted;
}

void Service::handle(const std::shared_ptr<http::Exchange>& exchange, std::string body) {
  const auto respond = std::make_shared<Responder>(exchange);
  respond->attempt([&] {
    if (access_.is_preflight(*exchange)) return answer_preflight(*exchange);
    const Route& route = route_for(*exchange);
    if (exchange->method() != "POST") return route.answer(respond, body);
    respond->join_queue(queued_, limits_.max_queue);
    workers_.post([respond, &route, text = std::move(body)] {
      respond->attempt([&] { route.answer(respond, text); });
    });
  });
}

void Service::refuse(const std::shared_ptr<http::Exchange>& exchange, http::Refusal refusal) {
  Responder respond(exchange);
  switch (refusal) {
    case http::Refusal::body_too_large:
      return respond.fail(
          {413, "body_too_large",
           fmt::format("the body is over the --max-body of {} bytes", limits_.max_body)});
    case http::Refusal::no_memory:
      return respond.fail({503, "overloaded", "too many large requests are under way; try again"});
    case http::Refusal::not_http:
      return respond.fail(
          {400, "bad_request",
           "the request is not HTTP, or its head is too large, or it came too slowly"});
  }
}

}  // namespace needle::cli::serve
