#include "grounding.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/formats.h"

namespace needle::guard {
namespace {

bool is_same(double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b); }

// People and models round what they convert.
bool is_near(double value, double exact, const Unit& from) {
  // Only months and years have no one length.
  const double time_slack = from.size >= unit_of(kMonth)->size ? 0.015 : 0.002;
  const Dimension dimension = from.dimension;
  const double slack = dimension == Dimension::temperature ? 0.9
                       : dimension == Dimension::time      ? time_slack * std::abs(exact)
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
  const Unit& source = from.is_exact() ? from : *unit_of(kFahrenheit);
  const Unit* wanted = argument.unit;
  const bool is_known =
      wanted != nullptr && wanted->is_exact() && wanted->dimension == from.dimension;
  return std::ranges::any_of(all_units(), [&](const Unit& to) {
    return &to != &source && to.dimension == from.dimension && to.is_exact() &&
           (!is_known || &to == wanted) &&
           is_near(value, convert(reading, source, to), source.size > to.size ? source : to);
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

}  // namespace

bool gives_value(const Quantity& quantity, const Argument& argument, double value) {
  return std::ranges::any_of(quantity.readings, [&](double reading) {
    // "Lower it by 5" may well be -5.
    if (is_same(value, reading) || (reading > 0 && is_same(value, -reading))) return true;
    if (quantity.unit != nullptr) return is_conversion(reading, *quantity.unit, argument, value);
    if (argument.unit == unit_of(kKilometre)) return is_same(1000 * value, reading);  // a 10k run
    return reading > 0 && reading < 1 && is_same(value, 100 * reading);  // half is 50 per cent
  });
}

bool gives_value(const TimeOfDay& time, const Argument& argument) {
  const bool is_hour = argument.key.back().is(Sense::hour_key);
  if (!is_hour && !argument.key.back().is(Sense::minute_key)) return false;
  const double value = number_in(*argument.value);
  return std::ranges::any_of(
      time.readings, [&](int minute) { return (is_hour ? minute / 60 : minute % 60) == value; });
}

void Sources::add(std::string_view text) {
  if (text.empty()) return;
  texts_.emplace_back(text);
  squeezed_.push_back(squeezed(text));
}

void Sources::add_system(std::string_view system) {
  std::string rest(system);
  if (const std::optional<std::string_view> date = date_entry(system))
    rest.erase(static_cast<std::size_t>(date->data() - system.data()), date->size());
  add(rest);
}

bool Sources::mention(const Argument& argument) const {
  if (argument.is_number()) return have_number(argument);
  if (!argument.is_string()) return false;
  const std::string& text = argument.value->as_string();
  return argument.is_listed ? have_option(text) : have_string(text);
}

bool Sources::have_part_of(const Words& value) const {
  return std::ranges::any_of(value, [&](const Word& word) {
    return word.has_content() && std::ranges::any_of(squeezed_, [&](const std::string& source) {
             return source.find(word.stem) != source.npos || source.find(word.text) != source.npos;
           });
  });
}

bool Sources::have_date() const {
  return std::ranges::any_of(texts_, [](const Text& text) { return !text.dates.empty(); });
}

bool Sources::have_number(const Argument& argument) const {
  const double value = number_in(*argument.value);
  const auto gives = [&](const Quantity& quantity) {
    return gives_value(quantity, argument, value);
  };
  const auto has_it = [&](const Quantity& quantity) {
    return gives(quantity) || std::ranges::any_of(quantity.parts, gives);
  };
  // "7 pm" is also 19.
  const auto is_part = [&](const TimeOfDay& time) {
    return gives_value(time, argument) ||
           (time.readings.size() == 1 && time.readings[0] == 60 * value);
  };
  return std::ranges::any_of(texts_, [&](const Text& text) {
    return std::ranges::any_of(text.quantities, has_it) || std::ranges::any_of(text.times, is_part);
  });
}

// An option is named by its words, in any order: "living_room" by "the living rooms".
bool Sources::have_option(std::string_view option) const {
  const Words words = Words::of_name(option);
  const auto names_it = [&](const Text& text) {
    return std::ranges::all_of(words, [&](const Word& word) {
      // "mon" abbreviates Monday.
      return std::ranges::any_of(text.words, [&](const Word& each) {
        return each.stem == word.stem ||
               (word.text.size() >= 3 && each.text.starts_with(word.text));
      });
    });
  };
  return std::ranges::any_of(texts_, names_it) || (option.size() > 4 && have_string(option));
}

bool Sources::have_string(std::string_view text) const {
  const std::string wanted = squeezed(text);
  const auto has_it = [&](const std::string& source) { return has_whole(source, wanted); };
  if (wanted.empty() || std::ranges::any_of(squeezed_, has_it)) return true;
  const Moment moment = Moment::in(text);
  const auto is_it = [&](const TimeOfDay& time) {
    return std::ranges::count(time.readings, moment.minute) != 0;
  };
  return moment.minute && std::ranges::any_of(texts_, [&](const Text& source) {
           return std::ranges::any_of(source.times, is_it);
         });
}

bool needs_grounding(const Argument& argument) {
  if (argument.is_listed || !argument.is_string())
    return !argument.is_listed && argument.is_number();
  const std::string_view text = argument.value->as_string();
  const bool is_short = text.size() <= 2 && !std::ranges::any_of(text, is_digit);
  return !is_short && !schema::has_format(text.substr(0, 10), schema::Format::date);
}

}  // namespace needle::guard
