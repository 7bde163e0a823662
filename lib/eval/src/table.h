// Cases as a spreadsheet saves them.
#pragma once

#include <functional>

#include "needle/eval/cases.h"

namespace needle {

// Gives each row to `add`, as the JSON that says the same. Returns false, and does nothing, unless
// the text has a header with a column for the request and, if answers are needed, one for those.
bool read_table(std::string_view text, bool needs_answers, LineRemarks& remarks,
                const std::function<void(const Json& row, std::size_t line)>& add);

}  // namespace needle
