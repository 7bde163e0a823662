#pragma once

#include <cctype>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace needle::hub {

// As in a URL. The characters of `kept` stay as they are.
inline std::string percent_encode(std::string_view text, std::string_view kept = "") {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").find(c) != std::string_view::npos ||
        kept.find(c) != std::string_view::npos)
      encoded += c;
    else
      encoded += fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace needle::hub
