#include <algorithm>
#include <cmath>
#include <optional>

#include "checkpoint/pickle/pickle.h"
#include "needle/formats/checkpoint/zip.h"

namespace needle::pickle {
namespace {

// A pickle may hold itself, or one value many times over. So depth is limited, and each visit is
// charged to the heap.
class Sorter {
 public:
  Sorter(TensorFile& file, Heap& heap) : file_(file), heap_(heap) {}

  void sort(Value& root) {
    for (const auto& [key, value] : root.as<Dict>("a pickled dict")) {
      const std::string name = key_text(*key, 0);
      const std::string_view top = std::string_view(name).substr(0, name.find_first_of("./"));
      if (top == "params" || top == "lora")
        add_arrays(name, *value, 0);
      else
        file_.metadata.as_object().push_back({name, to_json(*value, 0)});
    }
  }

 private:
  static constexpr std::size_t kMaxDepth = 64;
  static constexpr std::size_t kMaxListedElements = 1024;  // of an array among the metadata

  void visit(std::size_t depth, std::size_t bytes = 0) {
    if (depth > kMaxDepth) fail("is nested more than {} deep, or holds itself", kMaxDepth);
    heap_.charge(Heap::kVisitCost + bytes);
  }

  // A tuple is a path, as flax.traverse_util.flatten_dict makes them.
  std::string key_text(const Value& key, std::size_t depth) {
    if (const List* parts = key.get_if<List>()) {
      visit(depth);
      std::string path;
      for (const Value* part : *parts)
        path += (path.empty() ? "" : "/") + key_text(*part, depth + 1);
      return path;
    }
    const Json json = to_json(key, depth);
    return json.is_string() ? json.as_string() : json.dump();
  }

  void add_arrays(const std::string& path, const Value& value, std::size_t depth) {
    visit(depth, path.size());
    if (const Dict* dict = value.get_if<Dict>()) {
      for (const auto& [key, item] : *dict)
        add_arrays(path + "/" + key_text(*key, depth), *item, depth + 1);
    } else if (const NdArray* array = value.get_if<NdArray>()) {
      file_.add(path, *array);
    } else if (value.get_if<None>() == nullptr) {
      const std::optional<NdArray> numbers = array_of_numbers(to_json(value, depth));
      if (!numbers) fail("{:.200} is {}; expected an array", path, value.type_name());
      file_.add(path, *numbers);
    }
  }

  // A Python number, or a flat list of them.
  static std::optional<NdArray> array_of_numbers(const Json& json) {
    std::vector<float> values;
    for (const Json& item : json.is_array() ? std::span(json.as_array()) : std::span(&json, 1)) {
      if (!item.is_number()) return std::nullopt;
      values.push_back(static_cast<float>(item.as_double()));
    }
    const Shape shape = json.is_array() ? Shape{values.size()} : Shape{};
    return NdArray::of_floats(shape, std::move(values));
  }

  // Null would read as "not set".
  static Json number_to_json(double number) {
    return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number));
  }

  Json array_to_json(const NdArray& array, std::size_t depth) {
    if (!array.type().is_number() || array.shape().size() > 1 || array.size() > kMaxListedElements)
      return fmt::format("{} {}", to_string(array.type()), to_string(array.shape()));
    visit(depth, array.size() * Heap::kVisitCost);
    Json::Array items;
    for (std::size_t i = 0; i < array.size(); ++i) {
      const bool is_flag = array.type().kind == ElementType::Kind::boolean;
      items.push_back(is_flag ? Json(array.number(i) != 0) : number_to_json(array.number(i)));
    }
    return array.shape().empty() ? items[0] : Json(std::move(items));
  }

  Json to_json(const Value& value, std::size_t depth) {
    const Text* text = value.get_if<Text>();
    visit(depth, text != nullptr ? text->view().size() : 0);
    if (text != nullptr) return text->view();
    if (value.get_if<None>() != nullptr) return nullptr;
    if (const auto* flag = value.get_if<bool>()) return *flag;
    if (const auto* whole = value.get_if<std::int64_t>()) return *whole;
    if (const auto* real = value.get_if<double>()) return number_to_json(*real);
    if (const auto* global = value.get_if<Global>()) return global->name;
    if (const auto* array = value.get_if<NdArray>()) return array_to_json(*array, depth);
    if (const auto* list = value.get_if<List>()) {
      Json::Array items;
      for (const Value* item : *list) items.push_back(to_json(*item, depth + 1));
      return items;
    }
    if (const auto* dict = value.get_if<Dict>()) {
      Json::Object members;
      for (const auto& [key, item] : *dict)
        members.push_back({key_text(*key, depth + 1), to_json(*item, depth + 1)});
      return members;
    }
    return value.type_name();
  }

  TensorFile& file_;
  Heap& heap_;
};

void read(TensorFile& file, ByteSpan pickle, const StorageLookup& storages) {
  Heap heap(pickle.size());
  Sorter(file, heap).sort(load(file.content.share(pickle), heap, storages));
}

}  // namespace

void read_plain(TensorFile& file) { read(file, file.content.bytes, {}); }

// The zip has one folder, which holds data.pkl and a file data/<key> for each storage.
void read_torch(TensorFile& file) {
  std::map<std::string_view, ZipMember> members;
  for (const ZipMember& member : read_zip(file.content.bytes))
    members.emplace(member.name.substr(member.name.find('/') + 1), member);
  const auto find = [&](std::string_view name) -> const ZipMember& {
    const auto found = members.find(name);
    if (found == members.end())
      fail("the zip has no {:.100}; expected what torch.save writes", name);
    return found->second;
  };

  if (members.contains("byteorder") && text_of(find("byteorder").bytes) != "little")
    fail("was saved on a big-endian machine; expected little-endian tensors");
  const ZipMember& pickle = find("data.pkl");
  check_crc(pickle);
  read(file, pickle.bytes, [&](std::string_view key) {
    return file.content.share(find(fmt::format("data/{:.100}", key)).bytes);
  });
}

}  // namespace needle::pickle
