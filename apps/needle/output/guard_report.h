// What stderr says of withheld and corrected calls, and for --explain.
#pragma once

#include <string>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::cli {

// One line for an entry of the envelope's `corrected`.
std::string correction_text(const Json& correction);

// A warning for each entry of the two lists, which starts with `place`.
void log_verdicts(const Json::Array& withheld, const Json::Array& corrected,
                  std::string_view place = {});

std::string explanation_text(const Json::Array& explanation);

}  // namespace needle::cli
