#pragma once

#include <memory>
#include <optional>

#include "needle/formats/text/line_reader.h"

namespace needle::cli {

// Reads what is typed on the terminal, with editing and history, after a prompt on stderr.
class LineEditor {
 public:
  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // Empty at Ctrl-D.
  std::optional<Line> next();

 private:
  class Libedit;
  static constexpr const char* kPrompt = "> ";

  std::unique_ptr<Libedit> libedit_;
  LineReader plain_{"-"};
};

}  // namespace needle::cli
