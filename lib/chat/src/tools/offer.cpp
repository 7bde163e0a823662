#include "tools/offer.h"

namespace needle::chat {
namespace {

// Calls convert(call, its name) for each item that has the shape of a call.
template <typename Convert>
void for_each_call(Json& calls, Convert convert) {
  if (!calls.is_array()) return;
  for (Json& call : calls.as_array())
    if (const Json* name = call.find("name"); name && name->is_string() && call.find("arguments"))
      convert(call, std::string(name->as_string()));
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

}  // namespace needle::chat
