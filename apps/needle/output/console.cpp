#include "output/console.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include <spdlog/details/os.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "needle/formats/io/system.h"
#include "needle/formats/text/unicode.h"
#include "system/process.h"

namespace needle::cli {
namespace {

class LineSink final : public spdlog::sinks::base_sink<std::mutex> {
  std::string label(spdlog::level::level_enum level) const {
    if (level != spdlog::level::err && level != spdlog::level::warn) return "";
    const bool is_error = level == spdlog::level::err;
    const std::string word = is_error ? "error: " : "warning: ";
    return has_colour_ ? fmt::format("\x1b[{};1m{}\x1b[m", is_error ? 31 : 33, word) : word;
  }

  void sink_it_(const spdlog::details::log_msg& message) override {
    print_aside(fmt::format("needle: {}{}\n", label(message.level),
                            printable({message.payload.data(), message.payload.size()})));
  }
  void flush_() override {}

  bool has_colour_ = is_terminal(Stream::error) && spdlog::details::os::is_color_terminal() &&
                     io::environment_variable("NO_COLOR").value_or("").empty();
};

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
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("needle", std::make_shared<LineSink>()));
}

void print(std::string_view text) {
  static const bool is_shown = is_terminal(Stream::output);
  std::string shown;
  if (is_shown) text = shown = for_terminal(text);
  if (!within("standard output", [&] { return write_text(Stream::output, text); })) std::_Exit(0);
}

void print_aside(std::string_view text) {
  try {
    write_text(Stream::error, text);
  } catch (const Error&) {
    // Ignored: there is nowhere left to report it.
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

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      visible_(is_terminal(Stream::error) && spdlog::should_log(spdlog::level::info)) {}

ProgressBar::~ProgressBar() {
  if (visible_) print_aside("\r\x1b[K");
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
  if (const std::optional<std::size_t> width = terminal_width(); width && line.size() >= *width)
    line = fmt::format("{:3.0f}% {}", 100 * done, note).substr(0, *width - 1);
  print_aside("\r" + line + "\x1b[K");
}

}  // namespace needle::cli
