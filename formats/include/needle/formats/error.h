#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace needle {

// Bad input, or a failure to read or write. The message is one line: where, what was found, and
// what would do. Our own bugs are assertions instead.
class Error : public std::runtime_error {
 public:
  // Each front end maps these to its own exit codes or statuses.
  enum class Kind {
    bad_input,
    context_overflow,  // a prompt does not fit in the model's positions
    bad_model,         // its weights proved to be damaged, or its file changed, while it ran
  };

  explicit Error(const std::string& message, Kind kind = Kind::bad_input)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

  // Puts "place: " before the message.
  void add_context(std::string_view place) {
    std::runtime_error::operator=(std::runtime_error(fmt::format("{}: {}", place, what())));
  }

 private:
  Kind kind_;
};

template <typename... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), kind);
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::Kind::bad_input, format, std::forward<Args>(args)...);
}

inline void check_range(std::string_view name, std::uint64_t value, std::uint64_t least,
                        std::uint64_t most) {
  if (value < least || value > most) fail("{} is {}; expected {} to {}", name, value, least, most);
}

// Returns body(). An Error from it gains "place: " in front, and keeps its kind and type.
template <typename Body>
auto within(std::string_view place, Body&& body) -> decltype(body()) {
  try {
    return body();
  } catch (Error& error) {
    error.add_context(place);
    throw;
  }
}

}  // namespace needle
