#include "command.h"

#include <charconv>
#include <cmath>
#include <type_traits>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "needle/formats/text/ascii.h"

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

// CLI11 takes "[a,b]" for a list of two, and "[[aa]]" for "[a]". So an argument that ends with a
// bracket and any white space gets one more space while CLI11 has it.
bool is_shielded(std::string_view text) { return trimmed(text).ends_with(']'); }

std::string unshielded(std::string text) {
  if (is_shielded(text)) text.pop_back();
  return text;
}

// Recent versions of CLI11 would wrap an example as if it were prose.
template <typename Formatter>
void keep_examples_as_written(Formatter& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); })
    formatter.enable_footer_formatting(false);
}

// CLI11's own conversion reads 010 as eight, and wraps -1 round to a huge count.
template <typename T>
std::optional<T> to_number(const std::string& text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(static_cast<double>(value)))
    return std::nullopt;
  return value;
}

template <typename T>
T parse_value(const std::string& name, const std::string& argument) {
  std::string text = unshielded(argument);
  if constexpr (std::is_same_v<T, std::string>) {
    return text;
  } else {
    if (const std::optional<T> value = to_number<T>(text)) return *value;
    throw CLI::ValidationError(
        name, fmt::format("found '{}'; expected {}", text,
                          std::is_integral_v<T> ? "a whole number, 0 or more" : "a number"));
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
    return fmt::format("found '{}'; expected {}", unshielded(text), listed);
  });
  return *this;
}

Option& Option::range(double least, double most) {
  option_->check([least, most](const std::string& text) {
    // What is no number at all is left for parse_value to refuse.
    const std::optional<double> value = to_number<double>(text);
    if (!value || (*value >= least && *value <= most)) return std::string();
    return fmt::format("found {}; expected {} to {}", text, least, most);
  });
  return *this;
}

Option& Option::one_value_each_time() {
  option_->expected(1)->allow_extra_args(false)->take_all();
  return *this;
}

Command Command::subcommand(const std::string& name, const std::string& summary,
                            const std::string& example) {
  CLI::App* command = app_->add_subcommand(name, summary);
  command->footer("Example:\n  " + CLI::detail::find_and_replace(example, "\n", "\n  "));
  command->group(heading_);
  command->option_defaults()->group("Options");
  return {*command, *chosen_};
}

void Command::group(const std::string& heading) {
  heading_ = heading;
  app_->option_defaults()->group(heading);
}

template <typename T>
Option Command::option_for(const std::string& names, std::function<void(T)> take,
                           const std::string& help) {
  CLI::Option* added = app_->add_option_function<std::string>(
      names,
      [take = std::move(take), names](const std::string& text) {
        take(parse_value<T>(names, text));
      },
      help);
  if constexpr (std::is_arithmetic_v<T>) added->type_name("N");
  return Option(added);
}

template Option Command::option_for(const std::string&, std::function<void(std::string)>,
                                    const std::string&);
template Option Command::option_for(const std::string&, std::function<void(std::size_t)>,
                                    const std::string&);
template Option Command::option_for(const std::string&, std::function<void(double)>,
                                    const std::string&);

template <typename T>
Option Command::option(const std::string& names, T& target, const std::string& help) {
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    // CLI11's own conversion takes "{}" for an empty list, and "%%" for a separator.
    CLI::Option* added = app_->add_option(names, CLI::callback_t(), help);
    return Option(added->type_name("TEXT")->expected(1, -1)->allow_extra_args()->each(
        [&target](const std::string& text) { target.push_back(unshielded(text)); }));
  } else {
    using Value = typename ValueOf<T>::Type;
    CLI::Option* added = option_for<Value>(
                             names, [&target](Value value) { target = std::move(value); }, help)
                             .option_;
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

Option Command::flag_for(const std::string& names, std::function<void()> take,
                         const std::string& help) {
  return Option(app_->add_flag_callback(names, std::move(take), help));
}

void Command::parse(std::span<const std::string> arguments) {
  keep_examples_as_written(*app_->get_formatter());
  std::vector<std::string> last_first(arguments.rbegin(), arguments.rend());
  for (std::string& argument : last_first)
    if (is_shielded(argument)) argument += ' ';
  app_->parse(last_first);
}

void Command::set_action(const std::function<Exit()>& action) {
  app_->callback([chosen = chosen_, action] { *chosen = action; });
}

}  // namespace needle::cli
