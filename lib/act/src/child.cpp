#include "child.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <vector>

#include <poll.h>
#include <sys/wait.h>

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace needle::act {
namespace {

// A child's exit does not close its stdout if a process that it started holds that too. So read()
// looks for the exit this often.
constexpr int kExitCheckMilliseconds = 50;

// What the official SDKs pass to a server.
constexpr std::array<std::string_view, 6> kBasicVariables{"HOME",  "LOGNAME", "PATH",
                                                          "SHELL", "TERM",    "USER"};

std::vector<std::string> environment_for(const Program& program) {
  std::vector<std::string> entries;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string entry = *each;
    const std::string name = entry.substr(0, entry.find('='));
    const bool is_inherited =
        program.inherits_all_variables || std::ranges::count(kBasicVariables, name) != 0;
    if (is_inherited && !program.environment.contains(name)) entries.push_back(entry);
  }
  for (const auto& [name, value] : program.environment)
    entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

// Not posix_spawn(), which can change folder and close descriptors only by extensions.
pid_t spawn(const Program& program, int input, int output, pid_t group) {
  const std::string file = find_program(program);
  std::vector<std::string> words = program.words;
  std::vector<std::string> environment = environment_for(program);
  const std::vector<char*> arguments = null_terminated(words);
  const std::vector<char*> variables = null_terminated(environment);

  Pipe failure;  // exec closes it, or else it carries errno
  const OpenDescriptors inherited;
  const pid_t id = ::fork();
  if (id == 0) {  // only system calls from here, since we have threads
    // A signal that we ignore would stay ignored in the program.
    for (const int signal : {SIGPIPE, SIGXFSZ, SIGTERM}) std::signal(signal, SIG_DFL);
    if (::setpgid(0, group) == 0 && ::dup2(input, STDIN_FILENO) >= 0 &&
        ::dup2(output, STDOUT_FILENO) >= 0 &&
        (program.folder.empty() || ::chdir(program.folder.c_str()) == 0)) {
      inherited.close_from(STDERR_FILENO + 1, failure.writer());
      ::execve(file.c_str(), arguments.data(), variables.data());
    }
    const int error = errno;
    ::_exit(::write(failure.writer(), &error, sizeof error) < 0 ? 126 : 127);
  }

  int error = id < 0 ? errno : 0;
  failure.close_writer();
  while (::read(failure.reader(), &error, sizeof error) < 0 && errno == EINTR) continue;
  if (error == 0) return id;
  if (id > 0) reap(id);
  fail("cannot start {:.200}{}{:.200}: {}", words.front(), program.folder.empty() ? "" : " in ",
       program.folder, std::generic_category().message(error));
}

// Leaves a process that reads the pipe until its last writer has gone. It is forked twice, so that
// nobody need wait for it, and only makes system calls, since we have threads.
void drain_in_background(int pipe) {
  const OpenDescriptors inherited;
  const pid_t parent = ::fork();
  if (parent > 0) reap(parent);
  if (parent != 0) return;
  ::setsid();
  if (::fork() != 0) ::_exit(0);
  ::dup2(pipe, STDIN_FILENO);
  inherited.close_from(STDIN_FILENO + 1);
  std::array<char, 4096> block;
  while (::read(STDIN_FILENO, block.data(), block.size()) > 0) {
  }
  ::_exit(0);
}

}  // namespace

Child::Child(const Program& program)
    : id_(spawn(program, input_.reader(), output_.writer(), group_.id())) {
  input_.close_reader();
  output_.close_writer();
  ::fcntl(input_.writer(), F_SETFL, O_NONBLOCK);
}

Child::~Child() {
  input_.close_writer();
  if (has_exited()) return;
  group_.send(SIGTERM);
  if (wait_for_exit(after(ProcessGroup::kTimeToTerminate))) return;
  ::kill(id_, SIGKILL);
  reap(id_);
}

void Child::write(std::string_view text) {
  if (input_.writer() < 0) return;
  unwritten_ += text;
  flush();
}

void Child::end_input() {
  input_ends_ = true;
  flush();
}

void Child::flush() {
  if (!unwritten_.empty()) {
    const ssize_t count = ::write(input_.writer(), unwritten_.data(), unwritten_.size());
    if (count >= 0) {
      unwritten_.erase(0, static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      // It has closed its stdin. Its output and its exit tell whether that is a failure.
      unwritten_.clear();
      input_ends_ = true;
    }
  }
  if (input_ends_ && unwritten_.empty()) input_.close_writer();
}

Child::Event Child::read(std::string& output, Deadline deadline) {
  while (time_until(deadline).count() > 0) {
    const bool was_over = has_exited();  // so all that it wrote is in the pipe
    std::array<pollfd, 2> ends{
        {{output_.reader(), POLLIN, 0}, {unwritten_.empty() ? -1 : input_.writer(), POLLOUT, 0}}};
    if (::poll(ends.data(), ends.size(), was_over ? 0 : kExitCheckMilliseconds) < 0) continue;
    if (ends[1].revents != 0) flush();
    if (ends[0].revents == 0) {
      if (was_over) return Event::ended;
      continue;
    }
    std::array<char, std::size_t{1} << 16> block;
    const ssize_t count = ::read(output_.reader(), block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return Event::ended;
    output.append(block.data(), static_cast<std::size_t>(count));
    return Event::output;
  }
  return Event::timed_out;
}

bool Child::has_exited() {
  int status = 0;
  if (!status_ && ::waitpid(id_, &status, WNOHANG) != 0) status_ = status;
  return status_.has_value();
}

bool Child::wait_for_exit(Deadline deadline) {
  for (int pause = 1; !has_exited(); pause = std::min(2 * pause, kExitCheckMilliseconds)) {
    if (time_until(deadline).count() <= 0) return false;
    flush();
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
  return true;
}

void Child::release_jobs() {
  group_.release();
  // A job that printed to a pipe with no reader would die of SIGPIPE.
  pollfd end{output_.reader(), POLLIN, 0};
  ::poll(&end, 1, 0);
  if ((end.revents & POLLHUP) == 0) drain_in_background(output_.reader());
}

bool Child::succeeded() const { return status_ == 0; }

std::string Child::how_it_ended() const {
  const int status = status_.value_or(0);
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  return fmt::format("exited with {}", WEXITSTATUS(status));
}

}  // namespace needle::act
