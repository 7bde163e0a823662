#include <atomic>
#include <cstddef>
#include <cstring>
#include <vector>

#include "io/windows/handle.h"
#include "needle/formats/io/system.h"

namespace needle::io {
namespace {

namespace fs = std::filesystem;
using win32::fail_to;

fs::path temporary_name(const fs::path& target) {
  static std::atomic<unsigned> serial;
  return target.parent_path() / fmt::format(".needle-{}-{}.tmp", ::GetCurrentProcessId(), serial++);
}

// A file that is so marked is removed when its last handle is closed, even by the process's death.
bool mark_for_removal(HANDLE file, bool is_marked) {
  FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(is_marked)};
  return ::SetFileInformationByHandle(file, FileDispositionInfo, &disposition,
                                      sizeof disposition) != FALSE;
}

bool rename_over(HANDLE file, const fs::path& target) {
  const std::size_t name_bytes = target.native().size() * sizeof(wchar_t);
  FILE_RENAME_INFO start{};
  start.ReplaceIfExists = TRUE;
  start.FileNameLength = one_transfer(name_bytes);
  std::vector<std::byte> whole(sizeof start + name_bytes);
  std::memcpy(whole.data(), &start, sizeof start);
  std::memcpy(&whole[offsetof(FILE_RENAME_INFO, FileName)], target.c_str(), name_bytes);
  return ::SetFileInformationByHandle(file, FileRenameInfo, whole.data(),
                                      one_transfer(whole.size())) != FALSE;
}

// A file that is open cannot be replaced, but it can be moved aside, to vanish once it is closed.
// Returns the error, or 0.
DWORD replace(HANDLE file, const fs::path& target) {
  if (rename_over(file, target)) return 0;
  const DWORD error = ::GetLastError();
  const bool may_be_moved = (::GetFileAttributesW(target.c_str()) &
                             (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY)) == 0;
  const fs::path aside = temporary_name(target);
  if (!may_be_moved || ::MoveFileW(target.c_str(), aside.c_str()) == FALSE) return error;
  if (!rename_over(file, target)) {
    ::MoveFileW(aside.c_str(), target.c_str());
    return error;
  }
  ::CloseHandle(
      as_handle(open_handle(aside, DELETE, kShareAll, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE)));
  return 0;
}

}  // namespace

std::optional<File> File::device_at(const fs::path& path) {
  File file(open_handle(path, GENERIC_WRITE, kShareAll));
  if (file.handle_ != -1 && ::GetFileType(as_handle(file.handle_)) != FILE_TYPE_DISK) return file;
  if (std::error_code absent; fs::is_directory(path, absent))
    fail("cannot write: {}", std::make_error_code(std::errc::is_a_directory).message());
  return std::nullopt;
}

File File::temporary_beside(const fs::path& target) {
  File file(-1);
  do {
    file.handle_ =
        open_handle(temporary_name(target), GENERIC_WRITE | DELETE, kShareAll, CREATE_NEW);
  } while (file.handle_ == -1 && ::GetLastError() == ERROR_FILE_EXISTS);
  if (file.handle_ == -1 || !mark_for_removal(as_handle(file.handle_), true)) fail_to("write");
  file.is_temporary_ = true;
  return file;
}

// The lock is that no other writer may share the file.
File File::locked(const fs::path& path, const std::function<void()>& on_wait) {
  constexpr DWORD kMillisecondsBetweenTries = 100;
  for (bool is_first = true;; is_first = false) {
    File file(open_handle(path, GENERIC_READ | GENERIC_WRITE | DELETE,
                          kShareAll & ~FILE_SHARE_WRITE, OPEN_ALWAYS));
    if (file.handle_ != -1 &&
        ::SetFilePointerEx(as_handle(file.handle_), {}, nullptr, FILE_END) != FALSE)
      return file;
    if (::GetLastError() != ERROR_SHARING_VIOLATION) fail_to("write");
    if (is_first) on_wait();
    ::Sleep(kMillisecondsBetweenTries);
  }
}

File::~File() {
  if (handle_ == -1) return;
  if (is_temporary_) mark_for_removal(as_handle(handle_), true);  // again, after a move that failed
  ::CloseHandle(as_handle(handle_));
}

void File::write(ByteSpan bytes) const {
  while (!bytes.empty()) {
    DWORD count = 0;
    if (::WriteFile(as_handle(handle_), bytes.data(), one_transfer(bytes.size()), &count,
                    nullptr) == FALSE)
      fail_to("write");
    bytes = bytes.subspan(count);
  }
}

void File::clear() const {
  if (::SetFilePointerEx(as_handle(handle_), {}, nullptr, FILE_BEGIN) == FALSE ||
      ::SetEndOfFile(as_handle(handle_)) == FALSE)
    fail_to("write");
}

void File::sync() const {
  if (::FlushFileBuffers(as_handle(handle_)) == FALSE) fail_to("write");
}

void File::move_to(const fs::path& target) {
  if (!mark_for_removal(as_handle(handle_), false)) fail_to("write");
  if (const DWORD error = replace(as_handle(handle_), target)) fail_to("write", error);
  is_temporary_ = false;
}

// A folder inherits its parent's rights, and those of a user's profile shut others out.
void make_private_folder(const fs::path& folder) { ::CreateDirectoryW(folder.c_str(), nullptr); }

bool keep_private(const fs::path& folder) {
  std::error_code absent;
  return fs::is_directory(folder, absent);
}

}  // namespace needle::io
