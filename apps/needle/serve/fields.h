#pragma once

#include "needle/chat/prompt/fields.h"
#include "serve/http_error.h"

namespace needle::cli::serve {

// The fields of a request. Every failure is an HttpError that names the field.
class Fields : public needle::Fields {
 public:
  explicit Fields(const Json& body) : needle::Fields(body, bad_request) {}
  Fields(needle::Fields inner) : needle::Fields(std::move(inner)) {}

 private:
  static std::exception_ptr bad_request(const FieldFault& fault) {
    return std::make_exception_ptr(HttpError(400, fault.code, fault.message, fault.path));
  }
};

}  // namespace needle::cli::serve
