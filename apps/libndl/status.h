// From exceptions to the C interface's status and message.
#pragma once

#include <exception>
#include <string_view>

#include "needle/formats/error.h"
#include "needle/ndl.h"

namespace needle::ndl {

struct StatusError : Error {
  StatusError(ndl_status code, const std::string& message) : Error(message), status(code) {}

  ndl_status status;
};

// Returns body(). An Error from it that has no status yet gets this one.
template <typename Body>
auto blaming(ndl_status status, Body body) {
  try {
    return body();
  } catch (const StatusError&) {
    throw;
  } catch (const Error& error) {
    throw StatusError(status, error.what());
  }
}

template <typename T>
T* not_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw StatusError(NDL_BAD_ARGUMENT, fmt::format("{} is NULL", name));
  return pointer;
}

// Clears a result, so that it is null if the call fails.
template <typename T>
T*& result_at(T** pointer, std::string_view name) {
  return *not_null(pointer, name) = nullptr;
}

// For the caller to free with ndl_free.
char* new_string(std::string_view text);

ndl_status report_current_exception(char** error) noexcept;

// Calls body(). No exception passes.
template <typename Body>
ndl_status guarded(char** error, Body body) noexcept {
  if (error != nullptr) *error = nullptr;
  try {
    body();
    return NDL_OK;
  } catch (...) {
    return report_current_exception(error);
  }
}

}  // namespace needle::ndl
