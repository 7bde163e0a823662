// Shell completion. The scripts beside this file know no option: they ask `needle --complete`,
// which answers from the parser's own tables.
#pragma once

#include <string>
#include <vector>

#include "command.h"

namespace needle::cli {

// `words` follow the program's name, and the last, which may be empty, is being typed. The result
// has a line "word<TAB>help" for each word that may stand there, or none where a file name would
// do.
std::string completions(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace needle::cli
