#include "status.h"

#include <cstdlib>
#include <cstring>
#include <new>

#include "needle/chat/prompt/prompt.h"

namespace needle::ndl {

char* new_string(std::string_view text) {
  char* copy = ::strndup(text.data(), text.size());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

ndl_status report_current_exception(char** error) noexcept {
  const auto report = [error](ndl_status status, const char* message) {
    if (error != nullptr) *error = ::strdup(message);
    return status;
  };
  try {
    throw;
  } catch (const StatusError& failure) {
    return report(failure.status, failure.what());
  } catch (const chat::ContextOverflow& failure) {
    return report(NDL_CONTEXT_OVERFLOW, failure.what());
  } catch (const Error& failure) {
    return report(NDL_BAD_MODEL, failure.what());  // all other input was blamed as it was read
  } catch (const std::bad_alloc&) {
    return report(NDL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(NDL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& failure) {
    return report(NDL_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return report(NDL_INTERNAL_ERROR, "an unknown failure");
  }
}

}  // namespace needle::ndl

const char* ndl_version(void) { return NEEDLE_VERSION; }

void ndl_free(char* text) { std::free(text); }
