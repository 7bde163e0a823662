#include "completion/completion.h"

#include <span>
#include <sstream>

#include <CLI/App.hpp>

namespace needle::cli {
namespace {

struct Candidate {
  std::string word;
  std::string help;
};
using Candidates = std::vector<Candidate>;

const CLI::App& chosen_command(const CLI::App& app, std::span<const std::string> typed) {
  for (const std::string& word : typed)
    for (const CLI::App* subcommand : app.get_subcommands({}))
      if (subcommand->get_name() == word) return *subcommand;
  return app;  // NOLINT(*-return-const-ref-from-parameter): it is never a temporary
}

// Choices are listed in the value's name, as "auto|on|off". One in capitals stands for anything.
Candidates values_of(const CLI::Option& option) {
  Candidates values;
  std::istringstream listed(option.get_type_name());
  for (std::string word; std::getline(listed, word, '|');)
    if (word.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos)
      values.push_back({word, ""});
  return values;
}

Candidates options_of(const CLI::App& command) {
  Candidates options;
  for (const CLI::Option* option : command.get_options())
    for (const std::string& name : option->get_lnames())
      options.push_back({"--" + name, option->get_description()});
  return options;
}

Candidates operands_of(const CLI::App& command) {
  for (const CLI::Option* option : command.get_options())
    if (option->get_positional()) return values_of(*option);
  Candidates subcommands;
  for (const CLI::App* subcommand : command.get_subcommands({}))
    subcommands.push_back({subcommand->get_name(), subcommand->get_description()});
  return subcommands;
}

Candidates candidates(const CLI::App& app, std::span<const std::string> typed,
                      const std::string& partial) {
  const CLI::App& command = chosen_command(app, typed);
  if (!typed.empty() && typed.back().starts_with('-')) {
    const CLI::Option* option = command.get_option_no_throw(typed.back());
    if (option != nullptr && option->get_items_expected_max() > 0) return values_of(*option);
  }
  return partial.starts_with('-') ? options_of(command) : operands_of(command);
}

}  // namespace

std::string completions(const CLI::App& app, const std::vector<std::string>& words) {
  const std::string& partial = words.back();
  std::string lines;
  for (const auto& [word, help] :
       candidates(app, std::span(words).first(words.size() - 1), partial))
    if (word.starts_with(partial)) lines += word + '\t' + help.substr(0, help.find('\n')) + '\n';
  return lines;
}

}  // namespace needle::cli
