#include "needle/eval/scoring.h"

#include <algorithm>
#include <clocale>
#include <cwctype>

#include "needle/formats/unicode.h"
#include "needle/grammar/schema/decimal.h"

namespace needle {
namespace {

// The C library has Unicode's case tables in any UTF-8 locale. Without one, only ASCII has case.
locale_t case_tables() {
  for (const char* name : {"C.UTF-8", "en_US.UTF-8"})
    if (locale_t found = newlocale(LC_CTYPE_MASK, name, nullptr)) return found;
  return newlocale(LC_CTYPE_MASK, "C", nullptr);
}

// Through upper case, so that letters with two lower-case forms, such as sigma, meet.
void append_folded(std::string& out, char32_t c) {
  static locale_t tables = case_tables();
  if (c == U'ß' || c == U'ẞ')
    out += "ss";
  else if (c == U'İ')
    out += "i\u0307";
  else
    append_utf8(out, c == U'ı' ? c : towlower_l(towupper_l(c, tables), tables));
}

std::string case_folded(std::string_view text) {
  const std::string whole = repair_utf8(text);
  std::string out;
  for (text = whole; !text.empty();) {
    const CodePoint point = first_code_point(text);
    append_folded(out, point.value);
    text.remove_prefix(point.length);
  }
  return out;
}

// One spelling for all the values that count as equal.
Json normal_form(Json value) {
  if (value.is_string()) return case_folded(value.as_string());
  if (value.is_number())
    return Json::Number{schema::Decimal::parse(value.number_spelling()).canonical()};
  if (value.is_array())
    for (Json& item : value.as_array()) item = normal_form(std::move(item));
  if (value.is_object()) {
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

bool same_calls(const Json::Array& a, const Json::Array& b) {
  return sorted_forms(a) == sorted_forms(b);
}

}  // namespace needle
