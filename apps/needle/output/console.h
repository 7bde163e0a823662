// Results go to stdout through print(); everything else goes to stderr through spdlog.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace needle::cli {

// Points spdlog at stderr, as "needle: warning: text". Colour is for terminals, without NO_COLOR.
void start_logging();

// Writes to stdout at once. A closed pipe ends the program quietly; any other failure is an Error.
// A terminal gets for_terminal(text).
void print(std::string_view text);
void print_line(std::string_view text);

// Writes to stderr as it is, for what is no line of the log, such as a prompt.
void print_aside(std::string_view text);

// `text` with control and bidirectional characters spelled out, so that it cannot drive a terminal
// or reorder what is shown. Its line feeds and tabs stay, and JSON stays JSON.
std::string for_terminal(std::string_view text);

// The same, on one line.
std::string printable(std::string_view text);

// `text` with a space for each line ending.
std::string on_one_line(std::string text);

// A bar on stderr, drawn only on a terminal and erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `note` follows the bar.
  void show(double fraction, std::string_view note = "");

 private:
  std::string label_;
  bool visible_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace needle::cli
