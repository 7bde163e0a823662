// Requests with their right answers, from the files that people have. docs/data.md has the forms.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle {

using SharedTools = std::shared_ptr<const ToolList>;

// One turn: an input and its right answer.
struct EvalCase {
  static constexpr std::size_t kMaxTurns = 256;  // of one conversation

  std::size_t line;
  Json id;            // null unless the line has one
  std::string query;  // a request, or a JSON list of results
  std::string system;
  SharedTools tools;      // one list for all the cases that have the same
  Json::Array answers;    // each {"name", "arguments"}
  std::string reasoning;  // for training; it may be empty
  std::string prose;      // the same
  bool has_answers = true;
  bool has_own_system = false;
  bool follows_results = false;
  bool is_trained = true;                    // unless its weight is 0
  std::shared_ptr<const EvalCase> previous;  // in its conversation

  std::size_t turn() const { return previous ? previous->turn() + 1 : 1; }
};

// The turns of one line, which are always next to each other.
using Row = std::span<const EvalCase>;
std::vector<Row> rows_of(std::span<const EvalCase> cases);

// The same for two requests that differ only in letter case, spacing and closing punctuation.
std::string request_key(std::string_view request);

// Warnings that many lines may share.
class LineRemarks {
 public:
  void add(const std::string& text, std::size_t line);
  // Each as "line 3, 7 and 12 more: text".
  std::vector<std::string> warnings() const;

 private:
  std::map<std::string, std::vector<std::size_t>> lines_;
};

class EvalCases {
 public:
  // These serve a line that has none of its own. With null `tools`, such a line is an Error.
  EvalCases(SharedTools tools, std::string system)
      : tools_(std::move(tools)), system_(std::move(system)) {}

  // JSON values, or CSV. What cannot be understood is an Error that names its line.
  void read(std::string_view text);

  // From now on a line may be a request alone, and a file may be plain text with one on each line.
  void allow_no_answers() { needs_answers_ = false; }

  const std::vector<EvalCase>& all() const { return cases_; }

  // How many conversations have no answered request to start with.
  std::size_t skipped() const { return skipped_; }
  // Of those, and of whatever else was left out.
  std::vector<std::string> warnings() const { return remarks_.warnings(); }

 private:
  void add(const Json& row, std::size_t line);
  std::vector<EvalCase> turns_in(const Json& row, std::size_t line);
  SharedTools tools_of(const Json& row);

  SharedTools tools_;
  std::string system_;
  bool needs_answers_ = true;
  std::map<std::string, SharedTools> lists_;  // by their JSON
  std::vector<EvalCase> cases_;
  std::size_t skipped_ = 0;
  LineRemarks remarks_;
};

// What is wrong with the labels, as messages that name lines.
struct LabelCheck {
  explicit LabelCheck(std::span<const EvalCase> cases);

  std::vector<std::string> impossible;  // answers that do not fit their tools
  std::vector<std::string> doubts;      // a request with two answers, and tools with no line
};

}  // namespace needle
