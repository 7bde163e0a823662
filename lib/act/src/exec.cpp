#include "needle/act/exec.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "child.h"
#include "needle/formats/text/trim.h"
#include "needle/formats/text/unicode.h"

namespace needle::act {
namespace {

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
    fail("the program did not finish in {:g} s", timeout.count());
  if (valid_utf8_length(output) != output.size())
    fail("the program {}, and its output is not UTF-8", child.how_it_ended());
  if (!child.succeeded())
    fail("the program {}{}{}", child.how_it_ended(), trimmed(output).empty() ? "" : ": ",
         trimmed(output));
  return output;
}

bool can_run(const std::filesystem::path& file) {
  std::error_code absent;
  return std::filesystem::is_regular_file(file, absent) && ::access(file.c_str(), X_OK) == 0;
}

}  // namespace

Result exec_call(const Program& program, const Json& call, Seconds timeout) {
  try {
    return Result::from_text(output_of(program, call, timeout));
  } catch (const Error& error) {
    return Result::failure(error.what());
  }
}

void expect_runnable(const Program& program) {
  const std::string& name = program.words.front();
  if (name.find('/') != std::string::npos) {
    if (!can_run(name)) fail("{:.200} is not a file that can be run", name);
    return;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (can_run(std::filesystem::path(folder) / name)) return;
  fail("{0:.200} is not in PATH; write ./{0:.200} for a file in this folder", name);
}

}  // namespace needle::act
