// The console itself edits a line, and keeps the history.
#include "input/line_editor.h"

#include "output/console.h"

namespace needle::cli {

class LineEditor::Libedit {};

LineEditor::LineEditor() = default;

LineEditor::~LineEditor() = default;

std::optional<Line> LineEditor::next() {
  print_aside(kPrompt);
  return plain_.next();
}

}  // namespace needle::cli
