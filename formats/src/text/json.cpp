#include "needle/formats/json.h"

#include <array>
#include <charconv>
#include <cmath>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

void dump_string(std::string_view text, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  for (const char byte : repair_utf8(text)) {
    if (static_cast<std::uint8_t>(byte) >= 0x20 && byte != '"' && byte != '\\') {
      out += byte;
    } else if (const std::size_t index = kEscaped.find(byte); index != std::string_view::npos) {
      out += {'\\', kLetters[index]};
    } else {
      out += fmt::format("\\u{:04x}", static_cast<int>(byte));
    }
  }
  out += '"';
}

}  // namespace

Json::Json(float value) {
  if (std::isfinite(value)) value_ = Number{fmt::format("{}", value)};
}

Json::Json(double value) {
  if (std::isfinite(value)) value_ = Number{fmt::format("{}", value)};
}

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(Number value) : value_(std::move(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

template <typename T>
const T& Json::get(std::string_view expected) const {
  if (const T* held = std::get_if<T>(&value_)) return *held;
  fail("found {}; expected {}", type_name(), expected);
}

bool Json::as_bool() const { return get<bool>("true or false"); }
const std::string& Json::number_spelling() const { return get<Number>("a number").spelling; }
const std::string& Json::as_string() const { return get<std::string>("a string"); }
const Json::Array& Json::as_array() const { return get<Array>("an array"); }
const Json::Object& Json::as_object() const { return get<Object>("an object"); }
Json::Array& Json::as_array() { return const_cast<Array&>(std::as_const(*this).as_array()); }
Json::Object& Json::as_object() { return const_cast<Object&>(std::as_const(*this).as_object()); }

double Json::as_double() const { return parse_double(number_spelling()); }

std::int64_t Json::as_integer() const {
  const std::string& spelling = get<Number>("a whole number").spelling;
  const char* end = spelling.data() + spelling.size();
  std::int64_t whole = 0;
  const auto [stop, error] = std::from_chars(spelling.data(), end, whole);
  if (error == std::errc() && stop == end) return whole;
  const double value = as_double();
  if (value != std::trunc(value) || std::abs(value) > 0x1p53)
    fail("found {}; expected a whole number that fits 64 bits", spelling);
  return static_cast<std::int64_t>(value);
}

const Json* Json::find(std::string_view key) const {
  if (!is_object()) return nullptr;
  for (const Member& member : as_object())
    if (member.key == key) return &member.value;
  return nullptr;
}

const Json* Json::given(std::string_view key) const {
  const Json* value = find(key);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

const Json& Json::at(std::string_view key) const {
  if (const Json* value = find(key)) return *value;
  if (!is_object()) fail("found {}; expected an object with \"{}\"", type_name(), key);
  fail("\"{}\" is missing", key);
}

void Json::erase(std::string_view key) {
  std::erase_if(as_object(), [&](const Member& member) { return member.key == key; });
}

void Json::set(std::string_view key, Json value) {
  if (const Json* present = find(key))
    *const_cast<Json*>(present) = std::move(value);
  else
    as_object().push_back({std::string(key), std::move(value)});
}

std::string_view Json::type_name() const {
  constexpr std::array<std::string_view, 6> kNames{"null",     "a boolean", "a number",
                                                   "a string", "an array",  "an object"};
  return kNames[value_.index()];
}

std::string Json::dump() const {
  std::string out;
  dump_to(out);
  return out;
}

void Json::dump_to(std::string& out) const {
  if (is_null()) {
    out += "null";
  } else if (is_bool()) {
    out += as_bool() ? "true" : "false";
  } else if (is_number()) {
    out += number_spelling();
  } else if (is_string()) {
    dump_string(as_string(), out);
  } else if (is_array()) {
    out += '[';
    for (const Json& item : as_array()) {
      if (&item != as_array().data()) out += ',';
      item.dump_to(out);
    }
    out += ']';
  } else {
    out += '{';
    for (const Member& member : as_object()) {
      if (&member != as_object().data()) out += ',';
      dump_string(member.key, out);
      out += ':';
      member.value.dump_to(out);
    }
    out += '}';
  }
}

}  // namespace needle
