#include "grounding.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/formats.h"

namespace needle::guard {
namespace {

bool is_same(double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b); }

// People and models round what they convert.
bool is_near(double value, double exact, Dimension dimension) {
  const double slack = dimension == Dimension::temperature ? 0.9
                       : dimension == Dimension::time      ? 0.015 * std::abs(exact)
                                                           : 0.05 * std::abs(exact);
  return std::abs(value - exact) <= slack;
}

// 50% is 0.5, or the middle of the argument's range.
bool is_share(double percent, const Argument& argument, double value) {
  if (is_same(value, percent / 100)) return argument.most.value_or(1) <= 10;
  if (!argument.most || argument.most == 100 || percent > 100) return false;
  const double least = argument.least.value_or(0);
  const double exact = least + (*argument.most - least) * percent / 100;
  return std::abs(value - exact) <= std::min(1.0, *argument.most / 20);
}

bool is_conversion(double reading, const Unit& from, const Argument& argument, double value) {
  if (from.dimension == Dimension::share) return is_share(reading, argument, value);
  // Plain degrees are Fahrenheit to some.
  const Unit& source = from.is_exact() ? from : *unit_named("fahrenheit");
  const Unit* wanted = argument.unit;
  const bool is_known =
      wanted != nullptr && wanted->is_exact() && wanted->dimension == from.dimension;
  return std::ranges::any_of(all_units(), [&](const Unit& to) {
    return &to != &source && to.dimension == from.dimension && to.is_exact() &&
           (!is_known || &to == wanted) &&
           is_near(value, convert(reading, source, to), to.dimension);
  });
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Case-folded, and without what people and programs put between words. Two numbers stay apart.
std::string squeezed(std::string_view text) {
  std::string folded = case_folded(text);
  for (std::size_t at = 0; (at = folded.find("’", at)) != folded.npos;) folded.replace(at, 3, "'");
  std::string out;
  bool is_apart = false;
  for (const char c : folded) {
    if (c == ' ' || c == '-' || c == '_' || c == '\n') {
      is_apart = true;
      continue;
    }
    if (is_apart && is_digit(c) && !out.empty() && is_digit(out.back())) out += ' ';
    out += c;
    is_apart = false;
  }
  return out;
}

// A digit at either end of `wanted` must not be part of a longer number. A gap between two digits
// may be closed, as in a phone number.
bool has_whole(std::string_view text, std::string_view wanted) {
  for (std::size_t start = 0; (start = text.find(wanted.front(), start)) != text.npos; ++start) {
    std::size_t at = start;
    const bool matches = std::ranges::all_of(wanted, [&](char c) {
      if (c == ' ') return true;
      if (at < text.size() && text[at] == ' ') ++at;
      return at < text.size() && text[at++] == c;
    });
    const bool starts_inside = start > 0 && is_digit(text[start - 1]) && is_digit(wanted.front());
    const bool ends_inside = at < text.size() && is_digit(text[at]) && is_digit(wanted.back());
    if (matches && !starts_inside && !ends_inside) return true;
  }
  return false;
}

// The clock in "date: 2027-01-05 Tue 09:30; locale: en" would lend its digits to any call.
std::string without_date(std::string_view system) {
  const std::size_t start = system.find("date: ");
  std::string rest(system);
  if (start != rest.npos) rest.erase(start, rest.find_first_of(";\n", start) - start);
  return rest;
}

}  // namespace

bool gives_value(const Quantity& quantity, const Argument& argument, double value) {
  return std::ranges::any_of(quantity.readings, [&](double reading) {
    // "Lower it by 5" may well be -5.
    if (is_same(value, reading) || (reading > 0 && is_same(value, -reading))) return true;
    if (quantity.unit != nullptr) return is_conversion(reading, *quantity.unit, argument, value);
    if (argument.unit == unit_named("km")) return is_same(1000 * value, reading);  // a 10k run
    return reading > 0 && reading < 1 && is_same(value, 100 * reading);  // half is 50 per cent
  });
}

std::optional<int> time_of_day(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == 0 || colon > 2 || text.size() < colon + 3) return std::nullopt;
  const std::string digits = std::string(text.substr(0, colon)).append(text.substr(colon + 1, 2));
  if (!std::ranges::all_of(digits, is_digit) ||
      text.find_first_not_of("0123456789:.+-Zz", colon) != text.npos)
    return std::nullopt;
  const int both = std::stoi(digits);
  return both / 100 * 60 + both % 100;
}

Sources::Sources(std::span<const std::string_view> inputs, std::string_view system) {
  const auto add = [this](std::string_view text) {
    texts_.emplace_back(text);
    squeezed_.push_back(squeezed(text));
  };
  for (const std::string_view input : inputs) add(input);
  add(without_date(system));
}

bool Sources::ground(const Argument& argument) const {
  if (argument.is_listed) return true;
  if (!argument.is_string()) return !argument.is_number() || mention(argument);
  const std::string_view text = argument.value->as_string();
  const bool is_short = text.size() <= 2 && !std::ranges::any_of(text, is_digit);
  return is_short || schema::has_format(text.substr(0, 10), schema::Format::date) ||
         have_string(text);
}

bool Sources::mention(const Argument& argument) const {
  if (argument.is_number()) {
    const double value = number_in(*argument.value);
    return is_part_of_time(argument) || std::ranges::any_of(texts_, [&](const Text& text) {
             return std::ranges::any_of(text.quantities, [&](const Quantity& quantity) {
               return gives_value(quantity, argument, value);
             });
           });
  }
  if (!argument.is_string()) return false;
  if (!argument.is_listed) return have_string(argument.value->as_string());

  // An option is named by its words, in any order: "living_room" by "the living rooms".
  const Words option = words_of_name(argument.value->as_string());
  return std::ranges::any_of(texts_,
                             [&](const Text& text) {
                               return std::ranges::all_of(option, [&](const Word& word) {
                                 // "mon" abbreviates Monday.
                                 const auto abbreviates = [&](const Word& each) {
                                   return word.text.size() >= 3 && each.text.starts_with(word.text);
                                 };
                                 return has_stem(text.words, word.text) ||
                                        std::ranges::any_of(text.words, abbreviates);
                               });
                             }) ||
         (argument.value->as_string().size() > 4 && have_string(argument.value->as_string()));
}

bool Sources::is_part_of_time(const Argument& argument) const {
  if (argument.key.empty() || !is_one_of(argument.key.back().text, "hour minute")) return false;
  const bool is_hour = argument.key.back().text == "hour";
  const double value = number_in(*argument.value);
  return std::ranges::any_of(texts_, [&](const Text& text) {
    return std::ranges::any_of(
        text.times, [&](int time) { return (is_hour ? time / 60 : time % 60) == value; });
  });
}

bool Sources::have_string(std::string_view text) const {
  const std::string wanted = squeezed(text);
  const auto has_it = [&](const std::string& source) { return has_whole(source, wanted); };
  if (wanted.empty() || std::ranges::any_of(squeezed_, has_it)) return true;
  const std::optional<int> time = time_of_day(text);
  return time && std::ranges::any_of(texts_, [&](const Text& source) {
           return std::ranges::count(source.times, *time) != 0;
         });
}

}  // namespace needle::guard
