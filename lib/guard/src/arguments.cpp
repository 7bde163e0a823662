#include "arguments.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "needle/grammar/compile/terms.h"
#include "needle/grammar/schema/evaluate.h"
#include "needle/guard/guard.h"

namespace needle {
namespace guard {
namespace {

using grammar::with_all_in_place;
using schema::Format;
using schema::Node;
using schema::Nodes;

// No model reads a longer one.
constexpr std::size_t kLongestDescription = 4096;

std::string_view description_in(const Json& holder) {
  const Json* text = holder.find("description");
  if (text == nullptr || !text->is_string()) return {};
  return std::string_view(text->as_string()).substr(0, kLongestDescription);
}

const Unit* only_unit_in(const Words& words) {
  const Unit* found = nullptr;
  for (const Word& word : words) {
    const Unit* unit = word.is(Sense::no_unit_in_schema) ? nullptr : unit_of(word);
    if (unit == nullptr || unit == found) continue;
    const bool is_scale = found != nullptr && found->dimension == unit->dimension;
    if (is_scale && !unit->is_exact()) continue;
    if (found != nullptr && (!is_scale || found->is_exact())) return nullptr;
    found = unit;
  }
  return found;
}

bool is_date_format(std::optional<Format> format) {
  return format == Format::date || format == Format::date_time || format == Format::iso_date_time;
}

void read_schema(const Node& node, Argument& argument) {
  if (node.types != schema::kAnyType && (node.types & schema::kNumber) != 0)
    argument.takes_numbers = true;
  argument.takes_date = argument.takes_date || is_date_format(node.format);
  argument.takes_time =
      argument.takes_time || (node.format >= Format::time && node.format <= Format::iso_date_time);
  if (node.pattern != nullptr) {
    const auto fits = [&](std::string_view text) { return node.pattern->search(text) == true; };
    argument.takes_time = argument.takes_time || (fits("12:30") && !fits("12"));
    argument.takes_date = argument.takes_date || (fits("2027-03-07") && !fits("2027-037"));
  }
  for (const schema::Bound& bound : node.lower_bounds) argument.least = bound.value.to_double();
  for (const schema::Bound& bound : node.upper_bounds) argument.most = bound.value.to_double();
  argument.longest = std::min(argument.longest, node.length.most);
  for (const schema::Listed& listed : node.listed)
    for (const Json& option : listed.values) argument.options.push_back(&option);
  if (argument.fallback == nullptr) argument.fallback = node.source->given("default");
  if (argument.examples == nullptr) argument.examples = node.source->given("examples");
  if (argument.description_text.empty()) argument.description_text = description_in(*node.source);
}

void describe(Argument& argument) {
  for (const Node* node : with_all_in_place(argument.schemas)) read_schema(*node, argument);
  argument.key = Words::of_name(argument.name);
  argument.description = Words(argument.description_text);
  argument.unit = only_unit_in(argument.key);
  argument.is_named_for_unit = argument.unit != nullptr;
  if (argument.unit == nullptr) argument.unit = only_unit_in(argument.description);
  if (!argument.takes_numbers) {
    argument.takes_date = argument.takes_date || argument.description.has(Sense::date_layout);
    argument.takes_time = argument.takes_time || argument.description.has(Sense::time_layout);
  }
  if (!argument.is_string() || argument.is_listed) return;
  argument.moment = Moment::in(argument.value->as_string());
  // "1:30" may as well be a duration, a score or a verse.
  if (!argument.takes_time && !argument.moment.day && !argument.key.has(Sense::time_key))
    argument.moment = {};
}

class Collector {
 public:
  Collector(const Node& root, const Json& arguments, std::vector<Argument>& out) : out_(out) {
    std::vector<const Json*> listed;
    schema::evaluate(root, arguments, &listed);
    listed_.insert(listed.begin(), listed.end());
    add({.value = &arguments, .schemas = {&root}, .is_required = true});
  }

 private:
  void add(Argument argument) {
    std::erase(argument.schemas, nullptr);
    argument.is_listed = argument.is_listed || listed_.contains(argument.value);
    if (argument.value != nullptr && argument.value->is_object()) return add_members(argument);
    if (argument.value != nullptr && argument.value->is_array()) return add_items(argument);
    describe(out_.emplace_back(std::move(argument)));
  }

  void add_members(const Argument& object) {
    const Nodes holders = with_all_in_place(object.schemas);
    std::map<std::string_view, Nodes> properties;
    std::set<std::string_view> required;
    Nodes others;
    for (const Node* node : holders) {
      for (const auto& [key, schema] : node->properties) properties[key].push_back(schema);
      required.insert(node->required.begin(), node->required.end());
      others.push_back(node->additional_properties);
    }
    const auto add_member = [&](std::string_view key, const Json* value, Nodes schemas) {
      add({object.path.empty() ? std::string(key) : fmt::format("{}.{}", object.path, key),
           std::string(key), value, object.value, std::move(schemas), required.contains(key),
           object.is_listed});
    };
    for (const auto& [key, value] : object.value->as_object()) {
      const auto named = properties.extract(key);
      add_member(key, &value, named ? named.mapped() : others);
    }
    for (const auto& [key, schemas] : properties) add_member(key, nullptr, schemas);
  }

  void add_items(const Argument& array) {
    const Nodes holders = with_all_in_place(array.schemas);
    const Json::Array& items = array.value->as_array();
    for (std::size_t i = 0; i < items.size(); ++i) {
      Nodes schemas;
      for (const Node* node : holders) schemas.push_back(node->item(i));
      add({fmt::format("{}[{}]", array.path, i), array.name, &items[i], array.value,
           std::move(schemas), array.is_required, array.is_listed});
    }
  }

  std::set<const Json*> listed_;
  std::vector<Argument>& out_;
};

// The first plain verb decides, as in get_lock_state and list_add_item. A word that may be a noun
// counts only if there is none, and for acting only among the first `nouns`.
Call::Effect effect_named(const Words& words, Span span, std::size_t nouns) {
  using enum Call::Effect;
  for (std::size_t i = span.first; i < span.end; ++i) {
    if (words[i].is(Sense::acts)) return acts;
    if (words[i].is(Sense::reads)) return reads;
  }
  if (words.has(Sense::may_read, span)) return reads;
  return words.has(Sense::may_act, {0, nouns}) ? acts : unknown;
}

Call::Effect effect_of(const Call& call) {
  using enum Call::Effect;
  if (call.tool->is_read_only) return *call.tool->is_read_only ? reads : acts;
  if (call.name.has(Sense::general_purpose)) return unknown;
  // A description opens with its verb, which settles a name such as flight_booking.
  if (call.description[0].is(Sense::reads) && !call.name[0].is(Sense::acts)) return reads;
  if (call.description[0].is(Sense::acts) && !call.name.has(Sense::reads)) return acts;
  const Call::Effect named = effect_named(call.name, {0, call.name.size()}, call.name.size());
  if (named == unknown && call.name.back().is(Sense::particle)) return acts;
  constexpr std::size_t kOpening = 6;
  return named != unknown ? named : effect_named(call.description, {0, kOpening}, 1);
}

int two_digits(std::string_view text, std::size_t at) {
  const auto is_digit = [&](std::size_t i) {
    return i < text.size() && text[i] >= '0' && text[i] <= '9';
  };
  return is_digit(at) && is_digit(at + 1) ? 10 * (text[at] - '0') + (text[at + 1] - '0') : -1;
}

// `name` is that of the property, if the schema is one's.
bool has_date_schema(const Json& schema, std::string_view name = {}) {
  if (schema.is_array())
    return std::ranges::any_of(schema.as_array(),
                               [](const Json& item) { return has_date_schema(item); });
  if (!schema.is_object() || schema.find("enum") != nullptr) return false;
  const Json* format = schema.find("format");
  if ((format != nullptr && format->is_string() &&
       is_date_format(schema::format_named(format->as_string()))) ||
      Words::of_name(name).has(Sense::date_key) ||
      Words(description_in(schema)).has(Sense::date_layout))
    return true;
  return std::ranges::any_of(schema.as_object(), [](const Json::Member& member) {
    if (member.key != "properties" || !member.value.is_object())
      return has_date_schema(member.value);
    return std::ranges::any_of(member.value.as_object(), [](const Json::Member& property) {
      return has_date_schema(property.value, property.key);
    });
  });
}

}  // namespace

Moment Moment::in(std::string_view text) {
  constexpr std::size_t kDateLength = 10;
  Moment moment;
  if (schema::has_format(text.substr(0, kDateLength), Format::date)) {
    const std::chrono::year year(100 * two_digits(text, 0) + two_digits(text, 2));
    moment.day = year / two_digits(text, 5) / two_digits(text, 8);
    if (text.size() == kDateLength) return moment;
    moment.separator = text[kDateLength];
    text.remove_prefix(kDateLength + 1);
  }
  const std::string padded = (text.find(':') == 1 ? "0" : "") + std::string(text);
  const int hour = two_digits(padded, 0);
  const int minute = two_digits(padded, 3);
  if (hour < 0 || minute < 0 || padded[2] != ':' ||
      padded.find_first_not_of("0123456789:.+-Zz") != padded.npos)
    return {};
  moment.minute = 60 * hour + minute;
  moment.ending = padded.substr(5);
  return moment;
}

std::string Moment::text() const {
  std::string text;
  if (day) {
    const std::chrono::year_month_day date(*day);
    text = fmt::format("{:04}-{:02}-{:02}", int(date.year()), unsigned(date.month()),
                       unsigned(date.day()));
  }
  if (minute)
    text +=
        fmt::format("{}{:02}:{:02}{}", day ? separator : "", *minute / 60, *minute % 60, ending);
  return text;
}

bool Argument::is_default() const {
  return value != nullptr && fallback != nullptr &&
         schema::canonical(*value) == schema::canonical(*fallback);
}

bool Argument::allows(const Json& candidate) const {
  return schemas.empty() || std::ranges::any_of(schemas, [&](const Node* node) {
           return schema::fits(*node, candidate);
         });
}

Call::Call(const Json& call, const Tool& called)
    : json(&call),
      tool(&called),
      document(std::make_unique<schema::Document>(called.parameters)),
      name(Words::of_name(called.name)),
      description(std::string_view(called.description).substr(0, kLongestDescription)) {
  const Collector collector(document->root(), call.at("arguments"), arguments);
  if (Words::of_name(called.description.substr(0, 2 * called.name.size()))
          .text({0, name.size() + 1}) == name.text({0, name.size() + 1}))
    description = {};
  effect = effect_of(*this);
}

double number_in(const Json& value) {
  return schema::Decimal::parse(value.number_spelling()).to_double();
}

}  // namespace guard

bool takes_date(const Tool& tool) { return guard::has_date_schema(tool.parameters); }

}  // namespace needle
