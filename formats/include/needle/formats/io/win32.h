// For the files that call Windows: its header, its UTF-16, and its errors.
#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include <windows.h>

#include "needle/formats/error.h"

namespace needle::win32 {

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): each call is given the length
// In both directions, what is not Unicode becomes U+FFFD.
inline std::wstring widen(std::string_view text) {
  const auto length = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), length, wide.data(), length));
  return wide;
}

inline std::string narrow(std::wstring_view wide) {
  constexpr int kMostBytesPerUnit = 3;
  const auto length = static_cast<int>(wide.size());
  std::string text(kMostBytesPerUnit * wide.size(), '\0');
  text.resize(::WideCharToMultiByte(CP_UTF8, 0, wide.data(), length, text.data(),
                                    kMostBytesPerUnit * length, nullptr, nullptr));
  return text;
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

// In the words that POSIX has for the error, if it has any.
[[noreturn]] inline void fail_to(std::string_view action, DWORD error = ::GetLastError()) {
  fail("cannot {}: {}", action,
       std::system_category().default_error_condition(static_cast<int>(error)).message());
}

}  // namespace needle::win32
