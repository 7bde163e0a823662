// What `needle build`, `needle finetune` and `needle eval` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/eval/evaluation.h"
#include "needle/export/build.h"
#include "options/request_options.h"

namespace needle::cli {

struct WidthFlags {
  std::optional<std::string> bits;
  std::optional<std::string> bits_map;

  // One that cannot be read is a UsageError.
  std::optional<BitsMap> map() const;
};

// `by_default` ends the help. Returns the two options.
std::pair<Option, Option> add_width_options(Command& command, WidthFlags& flags,
                                            const std::string& by_default);

// Puts the flags that were given in the trailer, and `tools` unless it is null. A list that could
// never be used is refused now. Returns the warnings.
std::vector<std::string> store_in(Trailer& trailer, const SettingFlags& flags,
                                  const ToolList* tools, int generation);

// Null if it has none.
SharedTools tools_stored_in(const Trailer& trailer);

// How an archive with this trailer would be asked, on no day in particular. `stored` is the list
// that it stores.
EvalOptions scoring_for(const Trailer& trailer, const SharedTools& stored, int generation);

// Adds a file's cases, and returns the digest of its lines. It is an Error if it has none.
Digest read_cases(const std::string& path, EvalCases& cases);

// Warns of doubtful labels. Returns a message if any is impossible.
std::optional<std::string> check_labels(const std::string& path, const EvalCases& cases);

// As a trailer's origin has it.
Json score_record(std::size_t correct, std::size_t total, std::string_view on);

// --plot. `what` completes "Draw ...".
void add_plot_option(Command& command, std::optional<std::string>& path, const std::string& what);

// Refuses a name that is not an SVG file's, or a file that cannot be written, before the work and
// not after it. `others` are the command's inputs and its output.
void check_plot_path(const std::optional<std::string>& path, const ModelOptions& model,
                     std::initializer_list<std::optional<std::string>> others);

}  // namespace needle::cli
