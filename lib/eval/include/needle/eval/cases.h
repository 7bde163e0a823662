// Requests with their right answers, as the lines that upstream's trainer reads.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle {

using SharedTools = std::shared_ptr<const ToolList>;

struct EvalCase {
  std::size_t line;
  Json id;  // null unless the line has one
  std::string query;
  std::string system;
  SharedTools tools;      // one list for all the cases that have the same
  Json::Array answers;    // each {"name", "arguments"}
  std::string reasoning;  // for training; it may be empty
  bool has_answers = true;
};

class EvalCases {
 public:
  // These serve a line that has none of its own. With null `tools`, such a line is an Error.
  EvalCases(SharedTools tools, std::string system)
      : tools_(std::move(tools)), system_(std::move(system)) {}

  // {"query", "tools"?, "system"?, "answers"}, or {"messages", "tools"?} in OpenAI's form. An Error
  // names `line`, where the case starts.
  void add(const Json& json, std::size_t line);

  // From now on a line may be a request alone.
  void allow_no_answers() { needs_answers_ = false; }

  const std::vector<EvalCase>& all() const { return cases_; }

  // The lines whose messages are not one request and its answer. The trainer skips them too.
  const std::vector<std::size_t>& skipped() const { return skipped_; }

 private:
  SharedTools tools_of(const Json& json);

  SharedTools tools_;
  std::string system_;
  bool needs_answers_ = true;
  std::map<std::string, SharedTools> lists_;  // by their JSON
  std::vector<EvalCase> cases_;
  std::vector<std::size_t> skipped_;
};

}  // namespace needle
