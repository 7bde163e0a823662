#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace needle {

// Bad input, or a failure to read or write. The message is one line: where, what was found, and
// what would do. Our own bugs are assertions instead.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline void check_range(std::string_view name, std::uint64_t value, std::uint64_t least,
                        std::uint64_t most) {
  if (value < least || value > most) fail("{} is {}; expected {} to {}", name, value, least, most);
}

// Returns body(). An Error from it gains "place: " in front.
template <typename Body>
auto within(std::string_view place, Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace needle
