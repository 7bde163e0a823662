#include "needle/api/result.h"

#include "needle/api/loose_json.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::api {

Result Result::from_text(std::string_view text) {
  try {
    // Python writes NaN into JSON, and an object that was taken for text could not state a failure.
    return {trimmed(text).starts_with('{') ? parse_loose_json(text) : Json::parse(text)};
  } catch (const Error&) {
    return {trimmed(text)};
  }
}

Result with_stated_failure(Result result) {
  const Json& value = result.value;
  if (result.failed || !value.is_object()) return result;
  const Json* error = value.given("error");
  if (error != nullptr && error->is_string() && !error->as_string().empty())
    return Result::failure(error->as_string());
  const auto is_false = [&value](std::string_view key) {
    const Json* flag = value.given(key);
    return flag != nullptr && flag->is_bool() && !flag->as_bool();
  };
  const bool has_error = error != nullptr && error->is_object() && !error->as_object().empty();
  return has_error || is_false("ok") || is_false("success") ? Result::failure(value.dump())
                                                            : result;
}

}  // namespace needle::api
