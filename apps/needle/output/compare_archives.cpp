#include <algorithm>
#include <map>

#include "needle/export/archive_values.h"
#include "needle/formats/cact/header.h"
#include "output/inspection.h"

namespace needle::cli {
namespace {

Json tools_by_name(const Trailer& trailer) {
  Json::Object tools;
  const Json list =
      within("the stored tools", [&] { return Json::parse(trailer.tools.value_or("[]")); });
  for (const Json& tool : list.as_array()) {
    const Json* inner = tool.find("function");
    tools.push_back({(inner != nullptr ? *inner : tool).at("name").as_string(), tool});
  }
  return tools;
}

// The keys whose values differ, each with both values. One that is absent is null.
Json::Object differences(const Json& one, const Json& other) {
  std::map<std::string, std::pair<Json, Json>> both;
  for (const auto& [key, value] : one.as_object()) both[key].first = value;
  for (const auto& [key, value] : other.as_object()) both[key].second = value;
  Json::Object found;
  for (const auto& [key, values] : both)
    if (values.first.dump() != values.second.dump())
      found.push_back({key, Json::Object{{"file", values.first}, {"against", values.second}}});
  return found;
}

Json header_of(const Archive& archive) {
  Json header = header_to_json({archive.geometry(), archive.tensors().size()});
  header.set("codebooks", to_hex(digest_of(bytes_of(archive.codebooks()))));
  return header;
}

// With what the prompt takes from the stored tools besides their text.
Json settings_of(const Archive& archive) {
  const Trailer& trailer = archive.trailer();
  Json settings = trailer.settings;
  if (!trailer.tools) return settings;
  settings.set("tool_style", to_string(trailer.style));
  const Json tools = tools_by_name(trailer);
  Json::Array order;
  for (const auto& [name, tool] : tools.as_object()) order.emplace_back(name);
  settings.set("tool_order", std::move(order));
  return settings;
}

std::string shown(std::string_view part, const Json& value) {
  if (value.is_null()) return "none";
  if (part == "tools") return fmt::format("{} bytes", value.dump().size());
  return value.is_string() ? value.as_string() : value.dump();
}

std::string describe(const Tensor* tensor) {
  if (tensor == nullptr) return "none";
  if (tensor->dtype == Dtype::raw) return fmt::format("raw, {} bytes", tensor->bytes.size());
  return fmt::format("{} {}", type_of(*tensor), to_string(tensor->shape));
}

// Tensors are paired by name. Those that are the same are left out.
void compare_tensors(const Archive& archive, const Archive& against, Inspection& inspection) {
  std::map<std::string, const Tensor*> others;
  for (const Tensor& tensor : against.tensors()) others[tensor.name()] = &tensor;
  std::vector<std::pair<const Tensor*, const Tensor*>> pairs;
  for (const Tensor& tensor : archive.tensors()) {
    const auto other = others.extract(tensor.name());
    pairs.emplace_back(&tensor, other ? other.mapped() : nullptr);
  }
  for (const Tensor& tensor : against.tensors())
    if (others.contains(tensor.name())) pairs.emplace_back(nullptr, &tensor);

  const bool share_levels = std::ranges::equal(archive.codebooks(), against.codebooks());
  Table table("lllr");
  table.add({"tensor", "file", "against", "difference"});
  for (const auto& [one, other] : pairs) {
    const bool are_both = one != nullptr && other != nullptr;
    if (are_both && describe(one) == describe(other) &&
        std::ranges::equal(one->bytes, other->bytes) && (share_levels || one->dtype != Dtype::cq))
      continue;
    std::optional<double> difference;
    if (are_both && one->dtype != Dtype::raw && one->shape == other->shape)
      difference = relative_difference(values_of(archive, *one), values_of(against, *other));
    const std::string name = (one != nullptr ? one : other)->name();
    table.add({name, describe(one), describe(other),
               difference ? fmt::format("{:.3g}%", 100 * *difference) : ""});
    inspection.tensors.emplace_back(
        Json::Object{{"name", name},
                     {"file", one != nullptr ? Json(describe(one)) : Json()},
                     {"against", other != nullptr ? Json(describe(other)) : Json()},
                     {"relative_difference", difference}});
  }
  inspection.json.set("tensors_differing", inspection.tensors.size());
  inspection.summary +=
      fmt::format("  {} of {} tensors differ\n", inspection.tensors.size(), pairs.size());
  if (!inspection.tensors.empty()) inspection.directory = table.text();
}

}  // namespace

Inspection compare_archives(const Archive& archive, const Archive& against) {
  const Json::Object parts{
      {"header", differences(header_of(archive), header_of(against))},
      {"settings", differences(settings_of(archive), settings_of(against))},
      {"tools", differences(tools_by_name(archive.trailer()), tools_by_name(against.trailer()))},
      {"origin", differences(archive.trailer().origin, against.trailer().origin)}};
  const bool is_identical = std::ranges::equal(archive.bytes(), against.bytes());
  Inspection inspection{.title = is_identical ? "the same bytes" : "they differ", .json = parts};
  inspection.json.set("identical", is_identical);

  Table table("llll");
  table.add({"part", "key", "file", "against"});
  for (const auto& [part, found] : parts) {
    for (const auto& [key, values] : found.as_object())
      table.add({part, key, shown(part, values.at("file")), shown(part, values.at("against"))});
    if (!found.as_object().empty()) inspection.summary = table.text() + "\n";
  }
  compare_tensors(archive, against, inspection);
  return inspection;
}

}  // namespace needle::cli
