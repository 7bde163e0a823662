#include "command.h"

#include <charconv>
#include <cmath>
#include <type_traits>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace needle::cli {
namespace {

template <typename T>
struct ValueOf {
  using Type = T;
};
template <typename T>
struct ValueOf<std::optional<T>> {
  using Type = T;
};

// CLI11's own conversion reads 010 as eight, and wraps -1 round to a huge count.
template <typename T>
T parse_value(const std::string& name, const std::string& text) {
  if constexpr (std::is_same_v<T, std::string>) {
    return text;
  } else {
    T value{};
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || !std::isfinite(static_cast<double>(value)))
      throw CLI::ValidationError(
          name, fmt::format("found '{}'; expected {}", text,
                            std::is_integral_v<T> ? "a whole number, 0 or more" : "a number"));
    return value;
  }
}

}  // namespace

Option& Option::value_name(const std::string& name) {
  option_->type_name(name);
  return *this;
}

Option& Option::required() {
  option_->required();
  return *this;
}

Option& Option::excludes(const Option& other) {
  option_->excludes(other.option_);
  return *this;
}

Option& Option::needs(const Option& other) {
  option_->needs(other.option_);
  return *this;
}

Option& Option::one_of(const std::vector<std::string>& choices) {
  const std::string listed = CLI::detail::join(choices, "|");
  option_->type_name(listed)->check([choices, listed](const std::string& text) {
    if (std::ranges::find(choices, text) != choices.end()) return std::string();
    return fmt::format("found '{}'; expected {}", text, listed);
  });
  return *this;
}

Option& Option::range(double least, double most) {
  option_->check([least, most, name = option_->get_name()](const std::string& text) {
    const auto value = parse_value<double>(name, text);
    if (value >= least && value <= most) return std::string();
    return fmt::format("found {}; expected {} to {}", text, least, most);
  });
  return *this;
}

Command Command::subcommand(const std::string& name, const std::string& summary,
                            const std::string& example) {
  CLI::App* command = app_->add_subcommand(name, summary);
  command->footer("Example:\n  " + CLI::detail::find_and_replace(example, "\n", "\n  "));
  return {*command, *chosen_};
}

template <typename T>
Option Command::option(const std::string& names, T& target, const std::string& help) {
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    // Allowed extra arguments, CLI11 would take "[a,b]" for a list of two. Without them it gives a
    // positional only the least that it expects, so this expects all and is content with fewer.
    constexpr int kAll = CLI::detail::expected_max_vector_size;
    CLI::Option* added = app_->add_option(names, target, help);
    return Option(added->allow_extra_args(false)->expected(kAll, kAll)->take_all());
  } else {
    using Value = typename ValueOf<T>::Type;
    CLI::Option* added = app_->add_option_function<std::string>(
        names,
        [&target, names](const std::string& text) { target = parse_value<Value>(names, text); },
        help);
    if constexpr (std::is_arithmetic_v<Value>) added->type_name("N");
    if constexpr (std::is_same_v<T, Value>) added->default_str(fmt::format("{}", target));
    return Option(added);
  }
}

template Option Command::option(const std::string&, std::string&, const std::string&);
template Option Command::option(const std::string&, std::size_t&, const std::string&);
template Option Command::option(const std::string&, double&, const std::string&);
template Option Command::option(const std::string&, std::optional<std::string>&,
                                const std::string&);
template Option Command::option(const std::string&, std::optional<std::size_t>&,
                                const std::string&);
template Option Command::option(const std::string&, std::optional<double>&, const std::string&);
template Option Command::option(const std::string&, std::vector<std::string>&, const std::string&);

Option Command::flag(const std::string& names, bool& target, const std::string& help) {
  return Option(app_->add_flag(names, target, help));
}

void Command::set_action(const std::function<Exit()>& action) {
  app_->callback([chosen = chosen_, action] { *chosen = action; });
}

}  // namespace needle::cli
