// How a subcommand declares its options. This is a narrow view of CLI11, whose header costs each
// file that includes it ten seconds of compiling and more of clang-tidy.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace needle::cli {

enum class Exit {
  done = 0,
  bad_input = 1,  // what an Error becomes
  bad_usage = 2,
  answer_is_no = 3,
  interrupted = 130,  // as a shell reports Ctrl-C
};

// Each is defined in the file of its name, in commands/.
class Command;
void add_build(Command& needle);
void add_inspect(Command& needle);
void add_generate(Command& needle);
void add_pull(Command& needle);
void add_run(Command& needle);
void add_serve(Command& needle);
void add_data(Command& needle);
void add_finetune(Command& needle);
void add_eval(Command& needle);
void add_check(Command& needle);
void add_tokenize(Command& needle);
void add_score(Command& needle);
void add_embed(Command& needle);
void add_bench(Command& needle);

// Thrown for a command line that parses and still makes no sense.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option& value_name(const std::string& name);
  Option& required();
  Option& excludes(const Option& other);
  Option& needs(const Option& other);
  Option& one_of(const std::vector<std::string>& choices);
  Option& range(double least, double most);
  // For a list: the option is repeated, and a word after its value is not another value.
  Option& one_value_each_time();

 private:
  friend class Command;
  CLI::Option* option_;
};

class Command {
 public:
  // The action of whichever subcommand is chosen is left in `chosen`.
  Command(CLI::App& app, std::function<Exit()>& chosen) : app_(&app), chosen_(&chosen) {}

  // `example` is one or more command lines, shown at the end of --help.
  Command subcommand(const std::string& name, const std::string& summary,
                     const std::string& example);

  // The options or subcommands that are added next are listed under this heading.
  void group(const std::string& heading);

  // A name without dashes is positional. T is std::string, std::size_t or double, an optional of
  // one, or a vector of strings. Numbers are decimal, and a count is never negative.
  template <typename T>
  Option option(const std::string& names, T& target, const std::string& help);

  Option flag(const std::string& names, bool& target, const std::string& help);

  // The same two, for a value that `take` stores. T is std::string, std::size_t or double.
  template <typename T>
  Option option_for(const std::string& names, std::function<void(T)> take, const std::string& help);
  Option flag_for(const std::string& names, std::function<void()> take, const std::string& help);

  // Returns the options to fill in, which `action` is given if this subcommand is chosen.
  template <typename Options>
  Options& runs(Exit (*action)(const Options&)) {
    auto options = std::make_shared<Options>();
    set_action([options, action] { return action(*options); });
    return *options;
  }

  // Reads the arguments after the program's name. It throws CLI11's errors.
  void parse(std::span<const std::string> arguments);

 private:
  void set_action(const std::function<Exit()>& action);

  CLI::App* app_;
  std::function<Exit()>* chosen_;
  std::string heading_;
};

}  // namespace needle::cli
