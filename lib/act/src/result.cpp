#include "needle/act/result.h"

#include "needle/formats/error.h"
#include "needle/formats/text/trim.h"

namespace needle::act {

Result Result::failure(std::string_view why) { return {Json::Object{{"error", why}}, true}; }

Result Result::from_text(std::string_view text) {
  try {
    return {Json::parse(text)};
  } catch (const Error&) {
    return {trimmed(text)};
  }
}

}  // namespace needle::act
