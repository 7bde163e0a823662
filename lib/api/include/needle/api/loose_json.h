#pragma once

#include <string_view>

#include "needle/formats/json.h"

namespace needle::api {

// As Json::parse, but comments and trailing commas are skipped, and NaN and Infinity become null.
Json parse_loose_json(std::string_view text);

}  // namespace needle::api
