#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "needle/act/result.h"

namespace needle::act {

// What to start. No shell is involved.
struct Program {
  std::vector<std::string> words;  // the first is a path, or a name to look for in PATH
  std::map<std::string, std::string> environment;  // set on top of ours
  std::string folder;                              // empty for ours
};

// Splits a command into words by a shell's rules for quotes and backslashes, and expands nothing.
// It is an Error if there is no word, if a quote is left open, or for an operator such as `|`.
Program parse_command(std::string_view command);

// Starts the program with `call` as one line on its stdin. Its stdout is the result. Whatever goes
// wrong is a failed result, and the program and all that it started have ended on return.
Result exec_call(const Program& program, const Json& call, Seconds timeout);

// An Error unless the program's first word names a file that can be run.
void expect_runnable(const Program& program);

}  // namespace needle::act
