#pragma once

#include <string>

#include "needle/eval/cases.h"

namespace needle::cli {

// Adds a file's cases. It is an Error if it has none.
void read_cases(const std::string& path, EvalCases& cases);

}  // namespace needle::cli
