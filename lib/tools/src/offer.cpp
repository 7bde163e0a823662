#include "needle/tools/offer.h"

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle {
namespace {

// Calls convert(call, its name) for each item that has the shape of a call.
template <typename Convert>
void for_each_call(Json& calls, Convert convert) {
  if (!calls.is_array()) return;
  for (Json& call : calls.as_array())
    if (const Json* name = call.find("name"); name && name->is_string() && call.find("arguments"))
      convert(call, std::string(name->as_string()));
}

Json unquoted(const Json& value) {
  return value.is_string() ? Json::parse(value.as_string()) : value;
}

}  // namespace

void Offer::restore(Json& calls) const {
  for_each_call(calls, [this](Json& call, const std::string& name) {
    for (std::size_t i = 0; i < tools.size(); ++i) {
      if (shown[i].tool.name != name) continue;
      call.set("name", tools[i].name);
      shown[i].keys.restore(*call.find("arguments"));
    }
  });
}

void Offer::show(Json& calls) const {
  for_each_call(calls, [this](Json& call, const std::string& name) {
    for (std::size_t i = 0; i < tools.size(); ++i) {
      if (tools[i].name != name) continue;
      call.set("name", shown[i].tool.name);
      shown[i].keys.show(*call.find("arguments"));
    }
  });
}

Json read_arguments(const Json* written) {
  if (written == nullptr || (written->is_string() && trimmed(written->as_string()).empty()))
    return Json::Object();
  return within("arguments", [&] { return unquoted(*written).as_object(); });
}

Json read_call(const Json& call) {
  const Json* wrapped = call.given("function");
  const Json& function = wrapped != nullptr ? *wrapped : call;
  const Json& name = function.at("name");
  return Json::Object{{"name", within("name", [&] { return name.as_string(); })},
                      {"arguments", read_arguments(function.given("arguments"))}};
}

Json::Array read_calls(const Json& calls, std::string_view key) {
  Json::Array list = within(key, [&] { return unquoted(calls).as_array(); });
  for (std::size_t i = 0; i < list.size(); ++i)
    list[i] = within(fmt::format("{}[{}]", key, i), [&] { return read_call(list[i]); });
  return list;
}

}  // namespace needle
