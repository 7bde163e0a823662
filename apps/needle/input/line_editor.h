#pragma once

#include <memory>
#include <optional>

#include "needle/formats/text/line_reader.h"

namespace needle::cli {

// Reads what is typed on the terminal, after a prompt on stderr. Editing and history are libedit's,
// which is loaded only now, so that no other command pays for it. Without it, lines are read plain.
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

  std::unique_ptr<Libedit> libedit_;
  LineReader plain_{"-"};
};

}  // namespace needle::cli
