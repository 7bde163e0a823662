#include "needle/act/program.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "child.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"

namespace needle::act {
namespace {

// Moves the text up to the closing quote from `rest` to `word`.
void take_quoted(char quote, std::string_view& rest, std::string& word) {
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == quote) {
      rest.remove_prefix(i + 1);
      return;
    }
    if (quote == '"' && rest[i] == '\\' && i + 1 < rest.size() && is_one_of(rest[i + 1], "\"\\$`"))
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

std::string output_of(const Program& program, const Json& call, Seconds timeout) {
  const Deadline deadline = after(timeout);
  Child child(program);
  child.write(call.dump() + '\n');
  child.end_input();

  std::string output;
  Child::Event event = Child::Event::output;
  while (event == Child::Event::output) {
    event = child.read(output, deadline);
    if (output.size() > kMaxResultBytes)
      fail("the program wrote more than the limit of {} bytes", kMaxResultBytes);
  }
  if (event == Child::Event::timed_out || !child.wait_for_exit(deadline))
    fail("the program did not finish in {:g} s, but may have acted", timeout.count());
  output = repair_utf8(output);
  if (!child.succeeded())
    fail("the program {}{}{}", child.how_it_ended(), trimmed(output).empty() ? "" : ": ",
         trimmed(output));
  child.release_jobs();
  return output;
}

bool can_run(const std::filesystem::path& file) {
  std::error_code absent;
  return std::filesystem::is_regular_file(file, absent) && ::access(file.c_str(), X_OK) == 0;
}

}  // namespace

Program parse_command(std::string_view command) {
  Program program;
  bool in_word = false;
  while (!command.empty()) {
    const char next = take_first(command);
    if (is_one_of(next, " \t\r\n")) {
      in_word = false;
      continue;
    }
    if (is_one_of(next, "|&;<>"))
      fail("found '{}', but no shell reads this; quote it, or write sh -c '...'", next);
    if (!std::exchange(in_word, true)) program.words.emplace_back();
    std::string& word = program.words.back();
    if (is_one_of(next, "'\""))
      take_quoted(next, command, word);
    else
      word += next == '\\' && !command.empty() ? take_first(command) : next;
  }
  if (program.words.empty() || program.words.front().empty()) fail("is empty; expected a command");
  return program;
}

Result exec_call(const Program& program, const Json& call, Seconds timeout) {
  try {
    return Result::from_text(output_of(program, call, timeout));
  } catch (const Error& error) {
    return Result::failure(error.what());
  }
}

std::string find_program(const Program& program) {
  const std::string& name = program.words.front();
  const std::filesystem::path start = program.folder;
  if (name.find('/') != std::string::npos) {
    if (!can_run(start / name))
      fail("cannot start {:.200}: it is not a file that can be run", name);
    return name;
  }
  const auto own = program.environment.find("PATH");
  const char* path = own != program.environment.end() ? own->second.c_str() : std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (const auto file = std::filesystem::path(folder) / name; can_run(start / file)) return file;
  fail("{0:.200} is not in PATH; write ./{0:.200} for a file in this folder", name);
}

}  // namespace needle::act
