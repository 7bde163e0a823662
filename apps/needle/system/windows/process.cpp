#include "system/process.h"

#include <csignal>
#include <memory>

#include "command.h"
#include "needle/formats/io/win32.h"

// This needs the declarations above.
#include <shellapi.h>

namespace needle::cli {
namespace {

HANDLE handle_of(Stream stream) {
  constexpr DWORD kNames[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  return ::GetStdHandle(kNames[static_cast<std::size_t>(stream)]);
}

// A console takes UTF-16. Bytes would be shown in its code page.
void write_console(HANDLE console, std::wstring_view text) {
  for (DWORD count = 0; !text.empty(); text.remove_prefix(count))
    if (::WriteConsoleW(console, text.data(), static_cast<DWORD>(text.size()), &count, nullptr) ==
        FALSE)
      win32::fail_to("write");
}

}  // namespace

// `argv` is in the system's code page, which cannot spell every name.
std::vector<std::string> start_process(int /*argc*/, char** /*argv*/) {
  if (DWORD mode = 0; ::GetConsoleMode(handle_of(Stream::error), &mode) != FALSE)
    ::SetConsoleMode(handle_of(Stream::error), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  int count = 0;
  const std::unique_ptr<LPWSTR[], decltype(&::LocalFree)> words(
      ::CommandLineToArgvW(::GetCommandLineW(), &count), ::LocalFree);
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) arguments.push_back(win32::narrow(words[i]));
  return arguments;
}

bool is_terminal(Stream stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(stream), &mode) != FALSE;
}

std::optional<std::size_t> terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (::GetConsoleScreenBufferInfo(handle_of(Stream::error), &screen) == FALSE) return std::nullopt;
  return screen.dwSize.X;
}

// The C library would turn each LF into CR LF.
bool write_text(Stream stream, std::string_view text) {
  if (is_terminal(stream)) {
    write_console(handle_of(stream), win32::widen(text));
    return true;
  }
  for (DWORD count = 0; !text.empty(); text.remove_prefix(count)) {
    if (::WriteFile(handle_of(stream), text.data(), static_cast<DWORD>(text.size()), &count,
                    nullptr) != FALSE)
      continue;
    const DWORD error = ::GetLastError();
    if (error == ERROR_NO_DATA || error == ERROR_BROKEN_PIPE || error == ERROR_PIPE_NOT_CONNECTED)
      return false;
    win32::fail_to("write", error);
  }
  return true;
}

// The C library puts the default action back before it calls a handler.
void on_first_interrupt(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGBREAK}) std::signal(signal, handler);
}

void allow_open_files(std::size_t /*count*/) {}

bool must_reuse_address() { return false; }

void keep_freed_memory() {}

void share_one_heap() {}

// `run` is left out, since lib/act starts and ends its programs in ways that only POSIX has.
void add_run(Command& /*needle*/) {}

}  // namespace needle::cli
