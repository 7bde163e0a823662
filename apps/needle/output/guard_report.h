// What stderr says of withheld calls, and for --explain.
#pragma once

#include <string>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::cli {

// A warning for each, which starts with `place`.
void log_withheld(const Json::Array& withheld, std::string_view place = {});

std::string explanation_text(const Json::Array& explanation);

}  // namespace needle::cli
