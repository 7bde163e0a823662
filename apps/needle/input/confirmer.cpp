#include "input/confirmer.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include "needle/formats/text/ascii.h"
#include "needle/formats/text/line_reader.h"
#include "output/console.h"

namespace needle::cli {
namespace {

constexpr const char* kOwnTerminal = "/dev/tty";

}  // namespace

Confirmer::Confirmer() : terminal_(::open(kOwnTerminal, O_RDWR | O_CLOEXEC)) {}

Confirmer::~Confirmer() {
  if (can_ask()) ::close(terminal_);
}

bool Confirmer::allows(const Json& call) const {
  ::tcflush(terminal_, TCIFLUSH);
  const std::string question =
      fmt::format("run {} {}? [y/N] ", printable(call.at("name").as_string()),
                  printable(call.at("arguments").dump()));
  if (::write(terminal_, question.data(), question.size()) != std::ssize(question)) return false;
  const std::optional<Line> line = LineReader(kOwnTerminal).next();
  if (!line && ::write(terminal_, "\n", 1) != 1) return false;
  const std::string word = line ? case_folded(trimmed(line->text)) : "";
  return word == "y" || word == "yes";
}

}  // namespace needle::cli
