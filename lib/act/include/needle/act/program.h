#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "needle/api/result.h"

namespace needle::act {

using api::kMaxResultBytes;
using api::Result;
using Seconds = std::chrono::duration<double>;

// What to start. No shell is involved.
struct Program {
  std::vector<std::string> words;  // the first is a path, or a name to look for in PATH
  std::map<std::string, std::string> environment;  // set on top of what it inherits
  std::string folder;                              // empty for ours
  // Otherwise it inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER.
  bool inherits_all_variables = true;
};

// Splits a command into words by a shell's rules for quotes and backslashes, and expands nothing.
// It is an Error if there is no word, if a quote is left open, or for an operator such as `|`.
Program parse_command(std::string_view command);

// Starts the program with `call` as one line on its stdin. Its stdout is the result. Whatever goes
// wrong is a failed result, and then all that the program started has ended on return. After a
// success, its background jobs live on.
Result exec_call(const Program& program, const Json& call, Seconds timeout);

// The file that the program's first word names, by its own PATH if it has one. A relative path
// starts from the program's folder. It is an Error if no such file can be run.
std::string find_program(const Program& program);

}  // namespace needle::act
