// A JSON value that keeps key order and the spelling of numbers. The models are sensitive to both,
// and a schema's bounds may not fit a double. Parsing is nlohmann_json's.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace needle {

class Json {
 public:
  struct Number {
    std::string spelling;
  };
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  static constexpr std::size_t kMaxDepth = 256;
  static constexpr std::size_t kMaxValues = 4'000'000;

  // One value, and nothing after it. An Error gives line and column. A key that appears twice in
  // an object is ambiguous, and refused.
  static Json parse(std::string_view text, std::size_t first_line = 1);

  // Replaces each escape of half a surrogate pair, which parse() refuses, by that of U+FFFD.
  // Returns whether there was one. JavaScript writes them for a string that was cut inside an
  // emoji.
  static bool mend_surrogates(std::string& text);

  // Whatever constructs value_ is out of line: here Member is incomplete, which Clang minds.
  Json();
  Json(std::nullptr_t) : Json() {}
  Json(bool value);
  Json(std::integral auto value) : Json(Number{std::to_string(value)}) {}
  Json(float value);  // in the fewest digits that read back the same; null unless finite
  Json(double value);
  Json(Number value);
  Json(std::string value);
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(Array value);
  Json(Object value);
  template <typename T>
  Json(const std::vector<T>& values) : Json(Array(values.begin(), values.end())) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  // Out of line, because they recurse and every file would compile them.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_number() const { return std::holds_alternative<Number>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  // On another type, each throws an Error such as "found a string; expected a number".
  bool as_bool() const;
  double as_double() const;
  std::int64_t as_integer() const;  // 3.0 will do
  const std::string& number_spelling() const;
  const std::string& as_string() const;
  const Array& as_array() const;
  const Object& as_object() const;
  Array& as_array();
  Object& as_object();

  // Null if the key is absent or this is no object. Linear in the number of keys.
  const Json* find(std::string_view key) const;
  Json* find(std::string_view key) { return const_cast<Json*>(std::as_const(*this).find(key)); }
  // The same, and null too if the value is: many writers mean "not given" by that.
  const Json* given(std::string_view key) const;
  // An absent key is an Error.
  const Json& at(std::string_view key) const;
  // Replaces the key's value, or adds it at the end.
  void set(std::string_view key, Json value);
  void erase(std::string_view key);

  // "a string", "null", ...
  std::string_view type_name() const;

  // Compact, with raw UTF-8. A byte that is not UTF-8 becomes U+FFFD, so the result is always JSON.
  std::string dump() const;

 private:
  template <typename T>
  const T& get(std::string_view expected) const;
  void dump_to(std::string& out) const;

  std::variant<std::monostate, bool, Number, std::string, Array, Object> value_;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace needle
