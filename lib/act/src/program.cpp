#include "needle/act/program.h"

#include "needle/formats/error.h"

namespace needle::act {
namespace {

bool is_among(char character, std::string_view set) {
  return set.find(character) != std::string_view::npos;
}

// Moves the text up to the closing quote from `rest` to `word`.
void take_quoted(char quote, std::string_view& rest, std::string& word) {
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == quote) {
      rest.remove_prefix(i + 1);
      return;
    }
    if (quote == '"' && rest[i] == '\\' && i + 1 < rest.size() && is_among(rest[i + 1], "\"\\$`"))
      ++i;
    word += rest[i];
  }
  fail("has a {} that is never closed", quote);
}

char take_first(std::string_view& rest) {
  const char first = rest.front();
  rest.remove_prefix(1);
  return first;
}

}  // namespace

Program parse_command(std::string_view command) {
  Program program;
  bool in_word = false;
  while (!command.empty()) {
    const char next = take_first(command);
    if (is_among(next, " \t\r\n")) {
      in_word = false;
      continue;
    }
    if (is_among(next, "|&;<>"))
      fail("found '{}', but no shell reads this; quote it, or write sh -c '...'", next);
    if (!std::exchange(in_word, true)) program.words.emplace_back();
    std::string& word = program.words.back();
    if (is_among(next, "'\""))
      take_quoted(next, command, word);
    else
      word += next == '\\' && !command.empty() ? take_first(command) : next;
  }
  if (program.words.empty() || program.words.front().empty()) fail("is empty; expected a command");
  return program;
}

}  // namespace needle::act
