#include "needle/grammar/schema/formats.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace needle::schema {
namespace {

using Text = std::string_view;
constexpr std::size_t kAbsent = Text::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_hex(char c) { return is_digit(c) || (is_letter(c) && (c | 0x20) <= 'f'); }

// Whether each character is a letter, a digit or one of `others`.
bool is_made_of(Text text, Text others) {
  return std::ranges::all_of(
      text, [&](char c) { return is_letter(c) || is_digit(c) || others.find(c) != kAbsent; });
}

// In `layout`, 9 stands for a digit and F for a hexadecimal one.
bool has_layout(Text text, Text layout) {
  return std::ranges::equal(text, layout, [](char c, char wanted) {
    return wanted == '9' ? is_digit(c) : wanted == 'F' ? is_hex(c) : c == wanted;
  });
}

int value_of(Text digits) {
  int value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

std::vector<Text> split(Text text, char separator) {
  std::vector<Text> parts;
  for (std::size_t at = 0; (at = text.find(separator)) != kAbsent; text.remove_prefix(at + 1))
    parts.push_back(text.substr(0, at));
  parts.push_back(text);
  return parts;
}

// Cuts `text` at the first `separator`, and returns what followed it.
Text cut_at(Text& text, char separator) {
  const std::size_t at = text.find(separator);
  const Text tail = at == kAbsent ? Text() : text.substr(at + 1);
  text = text.substr(0, at);
  return tail;
}

bool is_date(Text text) {
  if (!has_layout(text, "9999-99-99")) return false;
  const int year = value_of(text.substr(0, 4));
  const int month = value_of(text.substr(5, 2));
  const int day = value_of(text.substr(8, 2));
  const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  const std::array days{31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  return month >= 1 && month <= 12 && day >= 1 && day <= days[month - 1];
}

std::optional<int> minute_of_day(Text text) {
  if (!has_layout(text, "99:99") || text.substr(0, 2) > "23" || text[3] > '5') return std::nullopt;
  return value_of(text.substr(0, 2)) * 60 + value_of(text.substr(3));
}

bool is_time(Text text) {
  if (!has_layout(text.substr(0, 8), "99:99:99")) return false;
  Text zone = text.substr(8);
  if (has_layout(zone.substr(0, 2), ".9"))
    zone.remove_prefix(std::min(zone.find_first_not_of("0123456789", 1), zone.size()));
  if (zone == "Z" || zone == "z") zone = "+00:00";
  if (!zone.starts_with('+') && !zone.starts_with('-')) return false;
  const auto local = minute_of_day(text.substr(0, 5));
  const auto offset = minute_of_day(zone.substr(1));
  if (!local || !offset) return false;
  constexpr int kDay = 24 * 60;
  const int universal = (*local + (zone[0] == '+' ? kDay - *offset : *offset)) % kDay;
  return value_of(text.substr(6, 2)) <= (universal == kDay - 1 ? 60 : 59);
}

bool is_date_time(Text text) {
  return text.size() > 10 && is_date(text.substr(0, 10)) && (text[10] == 'T' || text[10] == 't') &&
         is_time(text.substr(11));
}

bool is_iso_time(Text text) { return is_time(text) || is_time(std::string(text) + 'Z'); }

bool is_iso_date_time(Text text) {
  return is_date_time(text) || is_date_time(std::string(text) + 'Z');
}

// Numbers, each with a unit. The units are neighbours in `units`.
bool is_amounts(Text text, Text units) {
  std::string found;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) continue;
    if (i == 0 || !is_digit(text[i - 1])) return false;
    found += text[i];
  }
  return !text.empty() && !is_digit(text.back()) && units.find(found) != kAbsent;
}

bool is_duration(Text text) {
  if (!text.starts_with('P')) return false;
  text.remove_prefix(1);
  if (text.find('T') == kAbsent) return is_amounts(text, "YMD") || is_amounts(text, "W");
  const Text time = cut_at(text, 'T');
  return (text.empty() || is_amounts(text, "YMD")) && is_amounts(time, "HMS");
}

bool is_uuid(Text text) { return has_layout(text, "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"); }

bool is_ipv4(Text text) {
  const std::vector<Text> parts = split(text, '.');
  return parts.size() == 4 && std::ranges::all_of(parts, [](Text part) {
           return !part.empty() && part.size() <= 3 && std::ranges::all_of(part, is_digit) &&
                  (part[0] != '0' || part.size() == 1) && value_of(part) <= 255;
         });
}

// The number of 16-bit groups, or more than an address holds if one is malformed.
std::size_t count_groups(Text text, bool ends_address) {
  if (text.empty()) return 0;
  std::vector<Text> groups = split(text, ':');
  const bool dotted = ends_address && is_ipv4(groups.back());
  if (dotted) groups.pop_back();
  const bool sound = std::ranges::all_of(groups, [](Text group) {
    return !group.empty() && group.size() <= 4 && std::ranges::all_of(group, is_hex);
  });
  return sound ? groups.size() + (dotted ? 2 : 0) : 9;
}

bool is_ipv6(Text text) {
  const std::size_t gap = text.find("::");
  if (gap == kAbsent) return count_groups(text, true) == 8;
  return count_groups(text.substr(0, gap), false) + count_groups(text.substr(gap + 2), true) < 8;
}

bool is_domain(Text text, std::size_t longest_label) {
  return std::ranges::all_of(split(text, '.'), [&](Text label) {
    return !label.empty() && label.size() <= longest_label && is_made_of(label, "-") &&
           label.front() != '-' && label.back() != '-';
  });
}

bool is_hostname(Text text) { return text.size() <= kLongestHostname && is_domain(text, 63); }

bool is_enclosed(Text text, char open, char close) {
  return text.size() >= 2 && text.front() == open && text.back() == close;
}

bool is_mailbox_name(Text text) {
  if (!is_enclosed(text, '"', '"'))
    return std::ranges::all_of(split(text, '.'), [](Text atom) {
      return !atom.empty() && is_made_of(atom, "!#$%&'*+-/=?^_`{|}~");
    });
  bool escaped = false;
  for (const char c : text.substr(1, text.size() - 2)) {
    if (c < ' ' || c > '~' || (c == '"' && !escaped)) return false;
    escaped = c == '\\' && !escaped;
  }
  return !escaped;
}

bool is_email(Text text) {
  const std::size_t at = text.rfind('@');
  if (at == kAbsent || !is_mailbox_name(text.substr(0, at))) return false;
  const Text domain = text.substr(at + 1);
  if (!is_enclosed(domain, '[', ']')) return is_domain(domain, SIZE_MAX);
  const Text address = domain.substr(1, domain.size() - 2);
  return address.starts_with("IPv6:") ? is_ipv6(address.substr(5)) : is_ipv4(address);
}

bool is_uri_part(Text text, Text also) {
  for (std::size_t at = 0; (at = text.find('%', at)) != kAbsent; ++at)
    if (!has_layout(text.substr(at, 3), "%FF")) return false;
  return is_made_of(text, std::string("-._~!$&'()*+,;=%").append(also));
}

bool is_authority(Text text) {
  if (const std::size_t at = text.find('@'); at != kAbsent) {
    if (!is_uri_part(text.substr(0, at), ":")) return false;
    text.remove_prefix(at + 1);
  }
  const std::size_t colon = text.find_last_not_of("0123456789");
  if (colon != kAbsent && text[colon] == ':') text = text.substr(0, colon);
  return is_enclosed(text, '[', ']') ? is_ipv6(text.substr(1, text.size() - 2))
                                     : is_uri_part(text, "");
}

bool is_uri(Text text) {
  if (text.find(':') == kAbsent || !is_letter(text[0])) return false;
  Text rest = cut_at(text, ':');
  const Text fragment = cut_at(rest, '#');
  const Text query = cut_at(rest, '?');
  if (rest.starts_with("//")) {
    Text authority = rest.substr(2);
    rest = cut_at(authority, '/');
    if (!is_authority(authority)) return false;
  }
  return is_made_of(text, "+-.") && is_uri_part(rest, ":@/") && is_uri_part(query, ":@/?") &&
         is_uri_part(fragment, ":@/?");
}

struct Known {
  Text name;
  bool (*check)(Text);
};

// In the order of Format.
constexpr auto kFormats = std::to_array<Known>({
    {"date", is_date},
    {"time", is_time},
    {"date-time", is_date_time},
    {"iso-time", is_iso_time},
    {"iso-date-time", is_iso_date_time},
    {"duration", is_duration},
    {"email", is_email},
    {"uuid", is_uuid},
    {"uri", is_uri},
    {"ipv4", is_ipv4},
    {"ipv6", is_ipv6},
    {"hostname", is_hostname},
});

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  for (std::size_t i = 0; i < kFormats.size(); ++i)
    if (kFormats[i].name == name) return static_cast<Format>(i);
  return std::nullopt;
}

bool has_format(std::string_view text, Format format) {
  return kFormats[static_cast<std::size_t>(format)].check(text);
}

}  // namespace needle::schema
