// Values that the grammar chose against the model. Most overruling only mends the syntax, and a
// value that the request bears out is right however it came about.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "rules/rules.h"

namespace needle::guard {
namespace {

bool has_digit_at(std::string_view text, std::size_t i) {
  return i < text.size() && std::isdigit(static_cast<unsigned char>(text[i])) != 0;
}

// In lower case, and without what stands between words.
std::string letters_of(std::string_view text) {
  std::string letters;
  for (const Word& word : Words(text)) letters += word.text;
  return letters;
}

bool changes_value(const Overrule& overrule, const Argument& argument) {
  const std::string_view wanted = overrule.wanted;
  const std::string_view written = overrule.written;
  const auto fork =
      static_cast<std::size_t>(std::ranges::mismatch(wanted, written).in1 - wanted.begin());
  if (argument.is_number()) {
    if (fork == 0) return has_digit_at(wanted, 0) || wanted.starts_with('-');
    const bool wanted_more = has_digit_at(wanted, fork) || wanted.substr(fork).starts_with('.');
    return wanted_more || has_digit_at(written, fork);
  }
  // Before the opening quote the model wanted another type, and after the closing one it had its
  // string.
  if (!argument.is_string() || fork == 0 || fork == written.size()) return false;
  if (argument.is_listed)
    return argument.options.size() > 1 && !letters_of(written).starts_with(letters_of(wanted));
  return has_digit_at(wanted, fork) && has_digit_at(written, fork);
}

bool is_cut_at_limit(const Overrule& overrule, const Argument& argument) {
  if (!argument.is_string() || argument.is_listed) return false;
  const std::string& text = argument.value->as_string();
  const auto length = static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
  // The last token may be the one that would have crossed the limit.
  return length == argument.longest && !overrule.wanted.starts_with(overrule.written) &&
         overrule.wanted.size() >= overrule.written.size();
}

Finding objection_to(const Trial& trial, const Overrule& overrule, const Argument& argument) {
  if (is_cut_at_limit(overrule, argument))
    return Objection{Reason::overruled, argument.path,
                     fmt::format("{} was cut short at its limit of {} characters", argument.path,
                                 argument.longest)};
  if (!changes_value(overrule, argument) || trial.context.said.mention(argument) ||
      trial.was_told(argument))
    return std::nullopt;
  return Objection{Reason::overruled, argument.path,
                   fmt::format("the model began {:.60} for {}, and the schema forced {:.60}",
                               overrule.wanted, argument.path, overrule.written)};
}

}  // namespace

Finding check_overrules(const Trial& trial) {
  const std::vector<Argument>& arguments = trial.call.arguments;
  for (const Overrule& overrule : trial.context.evidence.overrules) {
    const auto argument = std::ranges::find(arguments, overrule.value, &Argument::value);
    if (argument == arguments.end() || trial.change_of(*argument) != nullptr) continue;
    if (Finding objection = objection_to(trial, overrule, *argument)) return objection;
  }
  return std::nullopt;
}

}  // namespace needle::guard
