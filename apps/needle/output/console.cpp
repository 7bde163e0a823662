#include "output/console.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <poll.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "needle/formats/error.h"
#include "needle/formats/text/unicode.h"

namespace needle::cli {
namespace {

class LineFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    const auto append = [&out](std::string_view text) {
      out.append(text.data(), text.data() + text.size());
    };
    append("needle: ");
    message.color_range_start = out.size();
    if (message.level == spdlog::level::err) append("error: ");
    if (message.level == spdlog::level::warn) append("warning: ");
    message.color_range_end = out.size();
    append(printable({message.payload.data(), message.payload.size()}));
    append("\n");
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>();
  }
};

// A parent may have left the pipe or terminal non-blocking.
void wait_for_room() {
  pollfd output{STDOUT_FILENO, POLLOUT, 0};
  ::poll(&output, 1, -1);
}

// DEL and C1, the marks, embeddings, overrides and isolates of direction, and the two separators.
bool steers_text(char32_t code) {
  return (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string escaped(std::string_view bytes, std::string_view kept) {
  const std::string whole = repair_utf8(bytes);
  std::string shown;
  for (std::string_view text = whole; !text.empty();) {
    const auto [code, length] = first_code_point(text);
    if (steers_text(code))
      shown += fmt::format("\\u{:04x}", std::uint32_t{code});
    else if (code >= 0x20 || kept.find(text[0]) != kept.npos)
      shown += text.substr(0, length);
    else
      shown += code == '\n' ? "\\n" : fmt::format("\\x{:02x}", std::uint32_t{code});
    text.remove_prefix(length);
  }
  return shown;
}

}  // namespace

void start_logging() {
  const char* no_color = std::getenv("NO_COLOR");
  const bool plain = no_color != nullptr && *no_color != '\0';
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "needle", std::make_shared<spdlog::sinks::stderr_color_sink_mt>(
                    plain ? spdlog::color_mode::never : spdlog::color_mode::automatic)));
  spdlog::set_formatter(std::make_unique<LineFormatter>());
}

void print(std::string_view text) {
  static const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  std::string shown;
  if (is_terminal) text = shown = for_terminal(text);
  while (!text.empty()) {
    const ssize_t count = ::write(STDOUT_FILENO, text.data(), text.size());
    if (count >= 0)
      text.remove_prefix(count);
    else if (errno == EPIPE)
      std::_Exit(0);
    else if (errno == EAGAIN)
      wait_for_room();
    else if (errno != EINTR)
      fail("standard output: cannot write: {}", std::generic_category().message(errno));
  }
}

void print_line(std::string_view text) { print(std::string(text) + '\n'); }

std::string for_terminal(std::string_view text) { return escaped(text, "\n\t"); }

std::string printable(std::string_view text) { return escaped(text, ""); }

std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return text;
}

bool stdin_is_terminal() { return ::isatty(STDIN_FILENO) != 0; }

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      visible_(::isatty(STDERR_FILENO) != 0 && spdlog::should_log(spdlog::level::info)) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::show(double fraction, std::string_view note) {
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(40);
  constexpr std::size_t kWidth = 30;
  const double done = std::clamp(fraction, 0.0, 1.0);
  const std::string bar(static_cast<std::size_t>(done * kWidth), '#');
  std::string line = fmt::format("{} [{:<{}}] {:3.0f}% {}", label_, bar, kWidth, 100 * done, note);
  // A line that wrapped could not be drawn over.
  if (winsize size{}; ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 &&
                      line.size() >= size.ws_col)
    line = fmt::format("{:3.0f}% {}", 100 * done, note).substr(0, size.ws_col - 1);
  fmt::print(stderr, "\r{}\x1b[K", line);
}

}  // namespace needle::cli
