#include <vector>

#include "io/windows/handle.h"
#include "needle/formats/io/system.h"

namespace needle::io {
namespace {

using win32::fail_to;

int copy_of_standard_input() {
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = INVALID_HANDLE_VALUE;
  const BOOL copied = ::DuplicateHandle(self, ::GetStdHandle(STD_INPUT_HANDLE), self, &copy, 0,
                                        FALSE, DUPLICATE_SAME_ACCESS);
  return copied != FALSE ? HandleToLong(copy) : -1;
}

bool is_console(HANDLE file) {
  DWORD mode = 0;
  return ::GetConsoleMode(file, &mode) != FALSE;
}

// ReadFile would give a console's text in its code page. A line that starts with Ctrl-D or Ctrl-Z
// ends the input.
std::size_t read_console(HANDLE console, std::span<std::uint8_t> buffer) {
  constexpr wchar_t kCtrlD = 4;
  constexpr wchar_t kCtrlZ = 26;
  std::wstring typed(std::min<std::size_t>(buffer.size() / 3, 8192),
                     L'\0');  // so that it fits as UTF-8
  CONSOLE_READCONSOLE_CONTROL control{.nLength = sizeof control, .dwCtrlWakeupMask = 1U << kCtrlD};
  DWORD count = 0;
  if (::ReadConsoleW(console, typed.data(), one_transfer(typed.size()), &count, &control) == FALSE)
    fail_to("read");
  if (typed.front() == kCtrlD || typed.front() == kCtrlZ) return 0;
  typed.resize(count);
  std::erase(typed, kCtrlD);
  const std::string text = win32::narrow(typed);
  std::ranges::copy(text, buffer.begin());
  return text.size();
}

std::size_t read_file(HANDLE file, std::span<std::uint8_t> buffer, OVERLAPPED* place) {
  DWORD count = 0;
  if (::ReadFile(file, buffer.data(), one_transfer(buffer.size()), &count, place) == FALSE &&
      ::GetLastError() != ERROR_BROKEN_PIPE && ::GetLastError() != ERROR_HANDLE_EOF)
    fail_to("read");
  return count;
}

}  // namespace

File File::to_read(const std::filesystem::path& path) {
  File file(path == "-" ? copy_of_standard_input() : open_handle(path, GENERIC_READ, kShareAll));
  if (file.handle_ != -1) return file;
  const DWORD error = ::GetLastError();
  if (std::error_code absent; std::filesystem::is_directory(path, absent))
    fail("is a folder; expected a file");
  fail_to("open", error);
}

FileStatus File::status() const {
  LARGE_INTEGER size{};
  FILE_BASIC_INFO times{};
  if (::GetFileSizeEx(as_handle(handle_), &size) == FALSE ||
      ::GetFileInformationByHandleEx(as_handle(handle_), FileBasicInfo, &times, sizeof times) ==
          FALSE)
    fail_to("read");
  return {static_cast<std::uint64_t>(size.QuadPart), times.LastWriteTime.QuadPart,
          times.ChangeTime.QuadPart};
}

std::size_t File::known_size() const {
  LARGE_INTEGER place{};
  const bool is_whole = ::GetFileType(as_handle(handle_)) == FILE_TYPE_DISK &&
                        ::SetFilePointerEx(as_handle(handle_), {}, &place, FILE_CURRENT) != FALSE &&
                        place.QuadPart == 0;
  return is_whole ? status().size : 0;
}

// A console cannot say whether a whole line has been typed, so it never seems to have one.
bool File::has_input() const {
  if (::GetFileType(as_handle(handle_)) == FILE_TYPE_DISK) return true;
  DWORD waiting = 0;
  if (::PeekNamedPipe(as_handle(handle_), nullptr, 0, nullptr, &waiting, nullptr) == FALSE)
    return ::GetLastError() == ERROR_BROKEN_PIPE;
  return waiting > 0;
}

std::size_t File::read(std::span<std::uint8_t> buffer) const {
  HANDLE file = as_handle(handle_);
  return is_console(file) ? read_console(file, buffer) : read_file(file, buffer, nullptr);
}

std::size_t File::read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return read_file(as_handle(handle_), buffer, &place);
}

MappedPages::MappedPages(const File& file, std::size_t size) {
  HANDLE section =
      ::CreateFileMappingW(as_handle(file.handle_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* view =
      section != nullptr ? ::MapViewOfFile(section, FILE_MAP_READ, 0, 0, size) : nullptr;
  const DWORD error = ::GetLastError();
  if (section != nullptr) ::CloseHandle(section);  // the view keeps it
  if (view == nullptr) fail_to(fmt::format("map {} bytes", size), error);
  bytes_ = {static_cast<const std::uint8_t*>(view), size};
}

MappedPages::~MappedPages() { ::UnmapViewOfFile(bytes_.data()); }

// Windows lets nobody shorten a mapped file.
bool MappedPages::has_faulted() const { return false; }

// Unlocking pages that are not locked takes them out of the working set.
void MappedPages::release(ByteSpan part) const {
  ::VirtualUnlock(const_cast<std::uint8_t*>(part.data()), part.size());
}

// Windows takes no such advice for a part of a mapping.
void MappedPages::expect_scattered_reads(ByteSpan /*part*/) const {}

bool is_standard_input(const std::filesystem::path& path) {
  std::vector<wchar_t> name(UNICODE_STRING_MAX_CHARS);
  std::error_code absent;
  return ::GetFinalPathNameByHandleW(::GetStdHandle(STD_INPUT_HANDLE), name.data(),
                                     one_transfer(name.size()), 0) != 0 &&
         std::filesystem::equivalent(path, name.data(), absent);
}

// getenv() would give it in the system's code page, and a library's own copy of it.
std::optional<std::string> environment_variable(const char* name) {
  const std::wstring wide_name = win32::widen(name);
  std::wstring value(::GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  if (value.empty()) return std::nullopt;
  value.resize(
      ::GetEnvironmentVariableW(wide_name.c_str(), value.data(), one_transfer(value.size())));
  return win32::narrow(value);
}

std::string home_folder() { return environment_variable("USERPROFILE").value_or(""); }

}  // namespace needle::io
