#include "scoring.h"

#include <algorithm>

#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/decimal.h"
#include "needle/grammar/schema/rewrite.h"

namespace needle {
namespace {

// One spelling for all the values that count as equal.
Json normal_form(Json value) {
  if (value.is_string()) return case_folded(value.as_string());
  if (value.is_number())
    return Json::Number{schema::Decimal::parse(value.number_spelling()).canonical()};
  if (value.is_array())
    for (Json& item : value.as_array()) item = normal_form(std::move(item));
  if (value.is_object()) {
    schema::remove_nulls(value);
    std::ranges::sort(value.as_object(), {}, &Json::Member::key);
    for (Json::Member& member : value.as_object())
      member.value = normal_form(std::move(member.value));
  }
  return value;
}

std::vector<std::string> sorted_forms(const Json::Array& calls) {
  std::vector<std::string> forms;
  for (const Json& call : calls) forms.push_back(normal_form(call).dump());
  std::ranges::sort(forms);
  return forms;
}

}  // namespace

bool same_value(const Json& a, const Json& b) {
  return normal_form(a).dump() == normal_form(b).dump();
}

bool same_calls(const Json::Array& a, const Json::Array& b) {
  return sorted_forms(a) == sorted_forms(b);
}

}  // namespace needle
