#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle {

namespace grammar {
struct Root;
}

// How many calls a list may hold.
struct CallLimits {
  std::size_t least = 0;
  std::size_t most = SIZE_MAX;
};

// A keyword that decoding does not enforce. The Validator catches what it lets through.
struct Unenforced {
  std::string tool;     // empty in the grammar of one schema
  std::string pointer;  // of the schema that holds the keyword
  std::string keyword;
};

// The compact JSON texts that a model may write. Every start of one can be finished. Constant,
// cheap to copy, and safe to share between threads.
class Grammar {
 public:
  // A list of {"name":...,"arguments":{...}}. A tool that no value satisfies is left out, and it
  // is an Error if that leaves none. With no tools at all, the only text is [].
  static Grammar for_tools(std::span<const Tool> tools, CallLimits limits = {});

  // The same, but a tool whose schema cannot be read is left out too, and is no Error by itself.
  static Grammar for_readable_tools(std::span<const Tool> tools, CallLimits limits = {});

  // One instance of the schema. If there can be none, the grammar is empty.
  static Grammar for_schema(const Json& schema);

  // The grammar of calls to some of this grammar's tools. It shares the compiled rules, so it is
  // cheap to make. Its unenforced() and warnings() are those of `tools`, and nothing is left_out().
  // A name that this grammar cannot call is ignored; if none remains, the only text is [].
  Grammar only(std::span<const std::string> tools, CallLimits limits) const;

  // The heap memory that it keeps alive. A grammar from only() counts the shared rules in full.
  std::size_t bytes() const;

  bool is_empty() const;
  const std::vector<Unenforced>& unenforced() const { return unenforced_; }
  const std::vector<std::string>& left_out() const { return left_out_; }  // names of tools
  std::optional<std::string> why_left_out(const std::string& tool) const;
  // The two lists above and any other remarks, a line each.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  friend class Matcher;
  friend class ExampleGenerator;
  class Builder;
  Grammar() = default;

  std::shared_ptr<const grammar::Root> root_;
  std::vector<Unenforced> unenforced_;
  std::vector<std::string> left_out_;
  std::map<std::string, std::string> reasons_;  // for leaving out, by tool
  std::vector<std::string> warnings_;
  std::vector<std::string> warned_tools_;  // the tool that each warning is about
};

}  // namespace needle
