#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "needle/formats/cact/trailer.h"
#include "needle/grammar/grammar.h"
#include "needle/grammar/tool_list.h"

namespace needle {

namespace chat {
class Catalog;
}

struct ToolboxOptions {
  static constexpr std::size_t kUsualMostTools = 5;

  // Unless it is given, a model with no embedding head is offered every tool, if they all fit.
  std::optional<std::size_t> max_tools;
  CallLimits calls;
  ToolStyle style = ToolStyle::tidy;
  bool local_times = false;  // a time or a date-time needs no offset
  // The model's. If it proves to be the other, the tools are compiled again at the first request.
  int generation = 3;
};

// A tool list, compiled. It serves one engine, on that engine's thread.
class Toolbox {
 public:
  // A tool that cannot be read, or that no arguments satisfy, is left out with a warning. It is an
  // Error if that leaves none.
  explicit Toolbox(ToolList list, ToolboxOptions options = {});
  explicit Toolbox(std::vector<Tool> tools, ToolboxOptions options = {})
      : Toolbox(ToolList{std::move(tools)}, options) {}
  Toolbox(Toolbox&& other) noexcept;
  Toolbox& operator=(Toolbox&& other) noexcept;
  ~Toolbox();

  // As they were given.
  const ToolList& list() const { return list_; }
  const ToolboxOptions& options() const { return options_; }

  bool is_empty() const { return list_.tools.empty() && list_.unreadable.empty(); }

  // The memory that it holds, with an allowance for the search index that it may yet build.
  std::size_t bytes() const;

  // For the library's own use.
  chat::Catalog& catalog(int generation);

 private:
  ToolList list_;
  ToolboxOptions options_;
  std::unique_ptr<chat::Catalog> catalog_;
};

}  // namespace needle
