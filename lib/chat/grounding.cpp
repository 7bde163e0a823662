#include "needle/chat/grounding.h"

#include <algorithm>

#include <fmt/format.h>

#include "needle/formats/lower_case.h"
#include "needle/grammar/validator.h"

namespace needle {
namespace {

std::string folded(std::string_view text) {
  std::string out = lower_case(text);
  std::erase_if(out, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return out;
}

// People write 21 where a model may write 21.0.
std::string_view without_trailing_zeros(std::string_view number) {
  if (number.find('.') == std::string_view::npos ||
      number.find_first_of("eE") != std::string_view::npos)
    return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  return number.ends_with('.') ? number.substr(0, number.size() - 1) : number;
}

struct Search {
  std::vector<std::string> inputs;  // folded
  std::vector<const Json*> fixed;
  std::vector<std::string> found;

  void visit(const Json& value, const std::string& path) {
    if (std::ranges::count(fixed, &value) != 0) return;
    if (value.is_object()) {
      for (const Json::Member& member : value.as_object())
        visit(member.value, path + "." + member.key);
    } else if (value.is_array()) {
      for (std::size_t i = 0; i < value.as_array().size(); ++i)
        visit(value.as_array()[i], fmt::format("{}[{}]", path, i));
    } else if (value.is_number()) {
      look_for(without_trailing_zeros(value.number_spelling()), path);
    } else if (value.is_string() && value.as_string().size() > 2) {
      look_for(value.as_string(), path);
    }
  }

  void look_for(std::string_view text, const std::string& path) {
    const std::string wanted = folded(text);
    for (const std::string& input : inputs)
      if (input.find(wanted) != std::string::npos) return;
    if (std::ranges::count(found, path) == 0) found.push_back(path);
  }
};

}  // namespace

std::vector<std::string> ungrounded_arguments(const Json::Array& calls, std::span<const Tool> tools,
                                              std::span<const std::string_view> inputs) {
  Search search;
  for (const std::string_view input : inputs) search.inputs.push_back(folded(input));
  for (const Json& call : calls) {
    const Tool& tool = *std::ranges::find(tools, call.at("name").as_string(), &Tool::name);
    const Json& arguments = call.at("arguments");
    search.fixed = Validator(tool.parameters).fixed_values(arguments);
    search.visit(arguments, tool.name);
  }
  return search.found;
}

bool has_negation(std::string_view text) {
  // Lower-case words between single spaces, with either kind of apostrophe taken out.
  constexpr std::string_view kCurlyApostrophe = "\u2019";
  const std::string lower = lower_case(text);
  std::string words = " ";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = lower[i];
    if (text.substr(i).starts_with(kCurlyApostrophe))
      i += kCurlyApostrophe.size() - 1;
    else if (c >= 'a' && c <= 'z')
      words += c;
    else if (c != '\'' && words.back() != ' ')
      words += ' ';
  }
  words += ' ';
  constexpr std::string_view kPhrases[] = {" dont ",      " do not ",   " never ",      " mustnt ",
                                           " must not ",  " shouldnt ", " should not ", " no need ",
                                           " no longer ", " not to "};
  return std::ranges::any_of(
      kPhrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
}

}  // namespace needle
