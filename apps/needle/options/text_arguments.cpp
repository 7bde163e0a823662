#include "options/text_arguments.h"

#include <charconv>
#include <optional>

#include "command.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/ascii.h"

namespace needle::cli {
namespace {

std::optional<std::size_t> number_in(std::string_view text) {
  text = trimmed(text);
  std::size_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

[[noreturn]] void refuse(std::string_view option, std::string_view item,
                         std::string_view expected) {
  throw UsageError(fmt::format("{}: found '{:.40}'; expected {}", option, item, expected));
}

}  // namespace

std::string text_argument(const std::string& argument) {
  if (argument != "-") return argument;
  std::string text = read_text_file(argument);
  if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  return text;
}

std::vector<std::size_t> parse_numbers(std::string_view option, std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::size_t> numbers;
  for (const std::string_view item : comma_separated(text)) {
    const std::optional<std::size_t> number = number_in(item);
    if (!number) refuse(option, item, "token ids such as 2,5,7");
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<TokenId> as_token_ids(std::string_view option, const std::vector<std::size_t>& numbers,
                                  std::size_t vocabulary_size) {
  std::vector<TokenId> ids;
  for (const std::size_t number : numbers) {
    if (number >= vocabulary_size)
      fail("{}: found the id {}; expected 0 to {}", option, number, vocabulary_size - 1);
    ids.push_back(static_cast<TokenId>(number));
  }
  return ids;
}

std::vector<PositionRange> parse_position_ranges(std::string_view option, std::string_view text) {
  std::vector<PositionRange> ranges;
  for (const std::string_view item : comma_separated(text)) {
    const std::size_t dash = item.find('-');
    const std::optional<std::size_t> first = number_in(item.substr(0, dash));
    const std::optional<std::size_t> last =
        dash == std::string_view::npos ? first : number_in(item.substr(dash + 1));
    if (!first || !last || *last < *first || *last == SIZE_MAX)
      refuse(option, item, "positions such as 0-5,17");
    ranges.push_back({*first, *last + 1});
  }
  return ranges;
}

}  // namespace needle::cli
