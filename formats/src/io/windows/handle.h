#pragma once

#include <algorithm>
#include <filesystem>

#include "needle/formats/io/win32.h"

namespace needle::io {

// Others may rename, remove or write a file that we have open, as under POSIX.
inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// Returns -1 on failure.
inline int open_handle(const std::filesystem::path& path, DWORD access, DWORD sharing,
                       DWORD creation = OPEN_EXISTING, DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  return HandleToLong(
      ::CreateFileW(path.c_str(), access, sharing, nullptr, creation, flags, nullptr));
}

inline HANDLE as_handle(int number) { return LongToHandle(number); }

// How much of `size` one call reads or writes.
inline DWORD one_transfer(std::size_t size) {
  return static_cast<DWORD>(std::min<std::size_t>(size, std::size_t{1} << 30));
}

}  // namespace needle::io
