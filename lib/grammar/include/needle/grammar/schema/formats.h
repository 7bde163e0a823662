// The values of "format" that are asserted. Any other is an annotation.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace needle::schema {

// iso_time and iso_date_time, which have Ajv's names, may lack an offset from UTC.
enum class Format {
  date,
  time,
  date_time,
  iso_time,
  iso_date_time,
  duration,
  email,
  uuid,
  uri,
  ipv4,
  ipv6,
  hostname
};

inline constexpr std::size_t kLongestHostname = 253;

std::optional<Format> format_named(std::string_view name);

// Follows the RFCs that JSON Schema cites: 3339, 5321, 4122, 3986, 4291 and 1123.
bool has_format(std::string_view text, Format format);

}  // namespace needle::schema
