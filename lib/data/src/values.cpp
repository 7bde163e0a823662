#include "values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/grammar/example_generator.h"
#include "needle/grammar/validator.h"

namespace needle::data {
namespace {

// clang-format off
constexpr const char* kSmall[] = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
constexpr const char* kTens[] = {"twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"};
constexpr const char* kWeekdays[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
constexpr const char* kMonths[] = {"January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December"};
constexpr const char* kPeople[] = {"anna", "ben", "carla", "dev", "emil", "fatima", "grace", "hugo"};
// clang-format on

constexpr std::string_view kBranchKeys[] = {"anyOf", "oneOf", "allOf"};
constexpr std::size_t kMostInWords = 999'999;

std::string in_words(std::size_t number) {
  const auto after = [](std::size_t rest) { return rest == 0 ? "" : " " + in_words(rest); };
  if (number < 20) return kSmall[number];
  if (number < 100) return kTens[number / 10 - 2] + after(number % 10);
  if (number < 1000) return in_words(number / 100) + " hundred" + after(number % 100);
  return in_words(number / 1000) + " thousand" + after(number % 1000);
}

std::string text_at(const Json& schema, std::string_view key) {
  const Json* value = schema.find(key);
  return value != nullptr && value->is_string() ? value->as_string() : "";
}

std::optional<double> number_at(const Json& schema, std::string_view key) {
  const Json* value = schema.find(key);
  return value != nullptr && value->is_number() ? std::optional(value->as_double()) : std::nullopt;
}

const Json::Array* items_at(const Json& schema, std::string_view key) {
  const Json* value = schema.find(key);
  return value != nullptr && value->is_array() && !value->as_array().empty() ? &value->as_array()
                                                                             : nullptr;
}

// The schema that this one stands for, if any.
const Json* inner_of(const Json& schema, const Json& root) {
  if (const std::string reference = text_at(schema, "$ref"); reference.starts_with("#/")) {
    const Json* found = &root;
    for (std::size_t start = 2, end = 0; found != nullptr && end != reference.npos;
         start = end + 1) {
      end = reference.find('/', start);
      found = found->find(reference.substr(start, end - start));
    }
    return found;
  }
  for (const std::string_view key : kBranchKeys)
    if (const Json::Array* branches = items_at(schema, key))
      for (const Json& branch : *branches)
        if (text_at(branch, "type") != "null") return &branch;
  return nullptr;
}

}  // namespace

std::vector<Argument> arguments_of(const Tool& tool) {
  std::vector<Argument> arguments;
  const Json* properties = tool.parameters.find("properties");
  if (properties == nullptr || !properties->is_object()) return arguments;
  if (const Json::Array* required = items_at(tool.parameters, "required"))
    for (const Json& name : *required)
      if (const Json* schema = properties->find(name.as_string()))
        arguments.push_back({name.as_string(), schema, true});
  for (const auto& [name, schema] : properties->as_object())
    if (std::ranges::count(arguments, name, &Argument::name) == 0)
      arguments.push_back({name, &schema, false});
  return arguments;
}

Json resolved(const Json& schema, const Json& root) {
  constexpr int kMostLinks = 16;
  Json all = Json::Object();
  const Json* part = &schema;
  for (int link = 0; link < kMostLinks && part != nullptr && part->is_object();
       ++link, part = inner_of(*part, root))
    for (const auto& [key, value] : part->as_object())
      if (key != "$ref" && std::ranges::count(kBranchKeys, key) == 0 && all.find(key) == nullptr)
        all.set(key, value);
  return all;
}

bool has_type(const Json& schema, std::string_view type) {
  const Json* types = schema.find("type");
  return types != nullptr && types->dump().find(fmt::format("\"{}\"", type)) != std::string::npos;
}

std::optional<Json> range_in(std::string_view text) {
  const std::size_t dots = text.find("..");
  const auto is_whole = [](std::string_view digits) {
    std::int32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return error == std::errc() && end == digits.data() + digits.size();
  };
  if (dots == text.npos || !is_whole(text.substr(0, dots)) || !is_whole(text.substr(dots + 2)))
    return std::nullopt;
  return Json::Object{{"type", "integer"},
                      {"minimum", parse_double(text)},
                      {"maximum", parse_double(text.substr(dots + 2))}};
}

std::string spoken_name(std::string_view name) {
  const auto is_between = [](char c, char first, char last) { return c >= first && c <= last; };
  std::string words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_capital = is_between(name[i], 'A', 'Z');
    if (is_capital && i > 0 && is_between(name[i - 1], 'a', 'z')) words += ' ';
    words += name[i] == '_' ? ' ' : is_capital ? static_cast<char>(name[i] - 'A' + 'a') : name[i];
  }
  return words;
}

std::optional<Drawn> ValueDrawer::draw(const Json& schema, bool is_item) const {
  if (const Json* only = schema.find("const")) return say(*only);
  if (const Json::Array* options = items_at(schema, "enum")) {
    Drawn drawn = say(random.pick(*options));
    std::ranges::replace(drawn.words, '_', ' ');
    return drawn;
  }
  if (has_type(schema, "array")) return is_item ? std::nullopt : list(schema);
  if (has_type(schema, "integer") || has_type(schema, "number")) return number(schema);
  if (std::optional<Drawn> drawn = has_type(schema, "string") ? text(schema) : std::nullopt)
    return drawn;
  const Json::Array* examples = items_at(schema, "examples");
  return examples != nullptr && examples->front().is_string()
             ? std::optional(say(random.pick(*examples)))
             : std::nullopt;
}

// A third of the numbers are in words, as a speech recogniser writes them.
Drawn ValueDrawer::say(const Json& value) const {
  if (value.is_string()) return {value, value.as_string()};
  const std::string digits = value.dump();
  if (!value.is_number() || !is_english || !random.one_in(3) ||
      std::abs(value.as_double()) > kMostInWords || digits.find_first_of("eE") != digits.npos)
    return {value, digits};
  std::string words = (value.as_double() < 0 ? "minus " : "") +
                      in_words(static_cast<std::size_t>(std::abs(value.as_double())));
  for (const char c : digits.substr(std::min(digits.find('.'), digits.size())))
    words += c == '.' ? " point" : " " + in_words(static_cast<std::size_t>(c - '0'));
  return {value, words};
}

// People seldom say large numbers, so most come from the first hundred steps.
Drawn ValueDrawer::number(const Json& schema) const {
  const auto bound = [&](const char* key, const char* exclusive) {
    return number_at(schema, key) ? number_at(schema, key) : number_at(schema, exclusive);
  };
  const std::optional<double> maximum = bound("maximum", "exclusiveMaximum");
  const double least =
      bound("minimum", "exclusiveMinimum").value_or(maximum && *maximum < 1 ? *maximum - 100 : 1);
  const double most = maximum.value_or(least + 99);
  const double width = most - least;
  const double usual_step = has_type(schema, "integer") || width > 40 || width <= 0 ? 1
                            : width > 2                                             ? 0.5
                                        : std::pow(10, std::floor(std::log10(width / 3)));
  const double step = number_at(schema, "multipleOf").value_or(usual_step);
  const double first = std::ceil(std::max(least, most > 1000 ? -100 : -1e9) / step);
  const double steps = std::floor(most / step + 1e-9) - first + 1;
  const auto choices = static_cast<std::size_t>(
      steps >= 1 ? std::min(steps, random.one_in(4) ? 10'000.0 : 101.0) : 1);
  const double value = (first + static_cast<double>(random.below(choices))) * step;
  return say(std::isfinite(value) ? Json(Json::Number{fmt::format("{:.12g}", value + 0.0)})
                                  : Json(0));
}

Drawn ValueDrawer::time() const {
  const std::size_t hour = random.below(24);
  const std::size_t minute = random.one_in(3)   ? 0
                             : random.one_in(2) ? 15 * random.below(4)
                                                : random.below(60);
  const std::string value = fmt::format("{:02}:{:02}", hour, minute);
  if (!is_english || random.one_in(5)) return {value, value};
  const std::size_t on_dial = (hour + 11) % 12 + 1;
  const char* half = hour < 12 ? "am" : "pm";
  if (random.one_in(2))
    return {value, minute == 0 ? fmt::format("{} {}", on_dial, half)
                               : fmt::format("{}:{:02} {}", on_dial, minute, half)};
  const char* part = random.one_in(2) || on_dial == 12 ? half
                     : hour < 12                       ? "in the morning"
                     : hour < 18                       ? "in the afternoon"
                                                       : "in the evening";
  if ((minute == 15 || minute == 30) && random.one_in(2))
    return {value, fmt::format("{} past {} {}", minute == 15 ? "quarter" : "half",
                               in_words(on_dial), part)};
  return {value,
          fmt::format("{}{} {}", in_words(on_dial),
                      minute == 0 ? "" : (minute < 10 ? " oh " : " ") + in_words(minute), part)};
}

Drawn ValueDrawer::date() const {
  const auto ahead = static_cast<int>(random.below(random.one_in(2) ? 7 : 120));
  const std::chrono::sys_days day = today + std::chrono::days(ahead);
  const std::chrono::year_month_day parts(day);
  const std::string value = fmt::format("{}-{:02}-{:02}", int{parts.year()},
                                        unsigned{parts.month()}, unsigned{parts.day()});
  if (!is_english) return {value, value};
  if (ahead < 7)
    return {value, ahead == 0   ? "today"
                   : ahead == 1 ? "tomorrow"
                                : kWeekdays[std::chrono::weekday(day).c_encoding()]};
  return {value, fmt::format("{} {}", kMonths[unsigned{parts.month()} - 1], unsigned{parts.day()})};
}

// A time or a date is known by its format, by its description, or by a pattern that only such a
// text fits.
std::optional<Drawn> ValueDrawer::text(const Json& schema) const {
  const std::string format = text_at(schema, "format");
  const std::string description = text_at(schema, "description");
  const bool has_pattern = schema.find("pattern") != nullptr;
  const bool has_day = description.find("YYYY-MM-DD") != description.npos;
  const bool has_time = description.find("HH:MM") != description.npos;
  const bool is_length = lower_case(description).find("duration") != description.npos;
  if (format.empty() && items_at(schema, "examples") != nullptr && !has_day && !has_time)
    return std::nullopt;
  if (format.empty() && (is_length || (!has_pattern && !has_day && !has_time))) return std::nullopt;

  const Validator validator(schema);
  const auto spelled = [&](const Drawn& drawn) -> std::optional<Drawn> {
    for (const char* ending : {"", ":00", "Z", ":00Z"})
      if (const Json value = drawn.value.as_string() + ending; !validator.validate(value))
        return Drawn{value, drawn.words};
    return std::nullopt;
  };
  const Drawn day = date();
  Drawn clock = time();
  if (description.find("HH:MM:SS") != description.npos)
    clock.value = clock.value.as_string() + ":00";
  const char* joint = description.find("DD HH") != description.npos ? " " : "T";
  const Drawn both{day.value.as_string() + joint + clock.value.as_string(),
                   day.words + (is_english ? " at " : " ") + clock.words};
  if (format == "email") return say(std::string(random.pick(kPeople)) + "@example.com");
  if (format == "uri") return say(std::string("https://example.com/") + random.pick(kPeople));
  if (!validator.validate("some words"))
    return has_day || has_time ? spelled(!has_time ? day : has_day ? both : clock) : std::nullopt;
  if (validator.validate("12345-6789"))
    for (const Drawn& moment : {clock, day, both})
      if (std::optional<Drawn> drawn = spelled(moment)) return drawn;
  if (items_at(schema, "examples") != nullptr) return std::nullopt;
  return say(
      Json::parse(ExampleGenerator(Grammar::for_schema(schema), random.below(1 << 30)).next()));
}

std::optional<Drawn> ValueDrawer::list(const Json& schema) const {
  const Json* items = schema.find("items");
  if (items == nullptr) return std::nullopt;
  const auto least =
      static_cast<std::size_t>(std::clamp(number_at(schema, "minItems").value_or(1), 1.0, 16.0));
  Drawn all{Json::Array()};
  for (std::size_t left = least + random.below(3); left > 0; --left) {
    const std::optional<Drawn> item = draw(resolved(*items, root), true);
    if (!item) return std::nullopt;
    if (std::ranges::count(all.value.as_array(), item->value.dump(), &Json::dump) != 0) continue;
    all.words += (all.words.empty() ? "" : left == 1 && is_english ? " and " : ", ") + item->words;
    all.value.as_array().push_back(item->value);
  }
  return all;
}

}  // namespace needle::data
