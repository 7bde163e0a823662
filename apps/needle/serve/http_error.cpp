#include "serve/http_error.h"

#include <spdlog/spdlog.h>

#include "needle/chat/prompt/fields.h"
#include "needle/chat/prompt/prompt.h"

namespace needle::cli::serve {

HttpError HttpError::of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const HttpError& error) {
    return error;
  } catch (const chat::FieldError& error) {
    return {400, error.code, error.what(), error.path};
  } catch (const std::bad_alloc&) {
    return {503, "overloaded", "the server is out of memory; try again"};
  } catch (const chat::ContextOverflow& error) {
    return {400, "context_length_exceeded", error.what()};
  } catch (const Error& error) {
    return {400, "bad_request", error.what()};
  } catch (const std::exception& error) {
    spdlog::error("a request failed: {}", error.what());
    return {500, "internal_error", error.what()};
  }
}

Json HttpError::in_openai_shape() const {
  return Json::Object{
      {"error", Json::Object{{"message", what()},
                             {"type", status >= 500 ? "server_error" : "invalid_request_error"},
                             {"param", param.empty() ? Json() : Json(param)},
                             {"code", code}}}};
}

}  // namespace needle::cli::serve
