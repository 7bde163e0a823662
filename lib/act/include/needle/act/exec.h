#pragma once

#include "needle/act/program.h"
#include "needle/act/result.h"

namespace needle::act {

// Starts the program with `call` as one line on its stdin. Its stdout is the result. Whatever goes
// wrong is a failed result, and the program and all that it started have ended on return.
Result exec_call(const Program& program, const Json& call, Seconds timeout);

// An Error unless the program's first word names a file that can be run.
void expect_runnable(const Program& program);

}  // namespace needle::act
