#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include "needle/formats/json.h"

namespace needle::cli::serve {

// A request's failure, with its status. A plain Error is a 400.
struct HttpError : std::runtime_error {
  HttpError(int http_status, const char* error_code, const std::string& message,
            std::string field = {})
      : std::runtime_error(message),
        status(http_status),
        code(error_code),
        param(std::move(field)) {}

  static HttpError of(const std::exception_ptr& exception);

  Json in_openai_shape() const;

  int status;
  const char* code;
  std::string param;  // the field of the body that is at fault, if one is
};

}  // namespace needle::cli::serve
