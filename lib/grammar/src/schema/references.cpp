#include "needle/grammar/schema/references.h"

#include <charconv>

#include "needle/grammar/schema/keywords.h"

namespace needle::schema {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

const std::string* find_string(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  return value != nullptr && value->is_string() ? &value->as_string() : nullptr;
}

void append_key(std::string& pointer, std::string_view key) {
  pointer += '/';
  for (const char c : key) {
    if (c == '~' || c == '/')
      pointer += c == '~' ? "~0" : "~1";
    else
      pointer += c;
  }
}

// Takes the first key off a pointer.
std::string pop_key(std::string_view& pointer) {
  std::string key;
  for (pointer.remove_prefix(1); !pointer.empty() && pointer[0] != '/';) {
    const bool escaped = pointer.starts_with("~0") || pointer.starts_with("~1");
    key += escaped && pointer[1] == '1' ? '/' : pointer[0];
    pointer.remove_prefix(escaped ? 2 : 1);
  }
  return key;
}

std::string fragment_of(std::string_view uri) {
  std::string fragment;
  for (std::size_t i = std::min(uri.find('#'), uri.size()) + 1; i < uri.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = uri.data() + i + 1;
    const bool encoded = uri[i] == '%' && i + 2 < uri.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    fragment += encoded ? static_cast<char>(byte) : uri[i];
    if (encoded) i += 2;
  }
  return fragment;
}

std::string_view without_fragment(std::string_view uri) { return uri.substr(0, uri.find('#')); }

// RFC 3986, section 5.2.
std::string join_uri(std::string_view base, std::string_view relative) {
  const std::size_t mark = relative.find_first_of(":/");
  if (mark != kNotFound && relative[mark] == ':') return std::string(relative);
  if (relative.starts_with("//"))
    return std::string(base.substr(0, base.find(':') + 1)) += relative;

  const std::size_t slashes = base.find("//");
  const std::string_view origin =
      base.substr(0, slashes == kNotFound ? 0 : base.find('/', slashes + 2));
  std::string path(base.substr(origin.size()));
  path.erase(relative.starts_with('/') ? 0 : path.rfind('/') + 1);
  if (relative.starts_with('/')) relative.remove_prefix(1);
  if (path.empty()) path = "/";
  while (!relative.empty()) {
    const std::string_view segment =
        relative.substr(0, std::min(relative.find('/'), kNotFound - 1) + 1);
    relative.remove_prefix(segment.size());
    if (segment == "../" && path.size() > 1)
      path.erase(path.rfind('/', path.size() - 2) + 1);
    else if (segment != "./" && segment != "../")
      path += segment;
  }
  return std::string(origin) + path;
}

}  // namespace

std::string pointer_to(std::string_view pointer, std::string_view key) {
  std::string longer(pointer);
  append_key(longer, key);
  return longer;
}

References::References(const Json& root) {
  if (const std::string* draft = find_string(root, "$schema")) {
    is_draft_3_ = draft->find("draft-03") != kNotFound;
    is_draft_4_ = is_draft_3_ || draft->find("draft-04") != kNotFound;
    // Up to draft 7, a $ref stands for the whole schema that holds it. Validators differ on what a
    // misspelt draft means, so there the stricter reading holds.
    ref_hides_siblings_ = draft->starts_with("http://json-schema.org/draft-0") &&
                          without_fragment(*draft).ends_with("/schema");
  }
  Resource& resource = resources_.emplace_back();
  resource.root = {&root, "", &resource};
  std::string pointer;
  index(root, pointer, &resource, true);
}

void References::index(const Json& value, std::string& pointer, Resource* resource,
                       bool is_schema) {
  const auto descend = [&](std::string_view key, const Json& inner, bool inner_is_schema) {
    if (!inner.is_object() && !inner.is_array()) return;
    const std::size_t length = pointer.size();
    append_key(pointer, key);
    index(inner, pointer, resource, inner_is_schema);
    pointer.resize(length);
  };
  if (value.is_array()) {
    for (std::size_t i = 0; i < value.as_array().size(); ++i)
      descend(std::to_string(i), value.as_array()[i], true);
  } else if (value.is_object()) {
    if (is_schema) {
      resource = identify(value, pointer, resource);
      note_definitions(value, pointer, resource);
    }
    for (const auto& [key, inner] : value.as_object())
      if (!is_schema || !holds_data(key))
        descend(key, inner, !is_schema || !holds_named_schemas(key));
  }
}

// Notes the names that `schema` gives itself, and returns the resource that it lies in.
Resource* References::identify(const Json& schema, const std::string& pointer, Resource* resource) {
  const std::string* id = find_string(schema, "$id");
  if (const std::string* old = id == nullptr ? find_string(schema, "id") : nullptr)
    if (is_draft_4_ || pointer.empty() || old->starts_with('#')) id = old;
  const bool hidden = ref_hides_siblings() && !pointer.empty() && schema.find("$ref") != nullptr;

  if (id != nullptr && !hidden && !without_fragment(*id).empty()) {
    const std::string uri = join_uri(resource->uri, without_fragment(*id));
    if (!pointer.empty() && uri != resource->uri) resource = &resources_.emplace_back();
    if (resource->uri.empty()) *resource = {uri, {&schema, pointer, resource}};
    by_uri_.emplace(uri, resource);
    by_root_.emplace(&schema, resource);
  }

  const auto here = [&] { return Location{&schema, pointer, resource}; };
  if (id != nullptr && !fragment_of(*id).empty())
    resource->anchors.emplace(fragment_of(*id), here());
  if (const std::string* name = find_string(schema, "$anchor"))
    resource->anchors.emplace(*name, here());
  if (const std::string* name = find_string(schema, "$dynamicAnchor")) {
    resource->anchors.emplace(*name, here());
    resource->dynamic_anchors.emplace(*name, here());
  }
  if (const Json* on = schema.find("$recursiveAnchor"); on && on->is_bool() && on->as_bool())
    resource->dynamic_anchors.emplace("", here());
  return resource;
}

void References::note_definitions(const Json& schema, const std::string& pointer,
                                  const Resource* resource) {
  for (const auto& [key, named] : schema.as_object()) {
    if (!holds_definitions(key) || !named.is_object()) continue;
    for (const auto& [name, definition] : named.as_object()) {
      if (definition.is_null()) continue;
      Namesakes& known = definitions_[name];
      if (known.are_alike && !known.by_holder.empty())
        known.are_alike = known.by_holder.begin()->second.value->dump() == definition.dump();
      known.by_holder.emplace(
          pointer, Location{&definition, pointer_to(pointer_to(pointer, key), name), resource});
    }
  }
}

Location References::child(const Location& parent, std::string_view key, const Json& value) const {
  const auto own = by_root_.find(&value);
  return {&value, pointer_to(parent.pointer, key),
          own != by_root_.end() ? own->second : parent.resource};
}

std::optional<Location> References::resolve(std::string_view reference, const Resource& base,
                                            std::string_view from) const {
  const std::string fragment = fragment_of(reference);
  if (const std::string_view uri = without_fragment(reference); !uri.empty()) {
    const auto found = by_uri_.find(join_uri(base.uri, uri));
    return found != by_uri_.end() ? find_fragment(*found->second, fragment) : std::nullopt;
  }
  if (auto found = find_fragment(base, fragment)) return found;
  // Many schemas give every part an id, and still mean the whole document by "#".
  if (auto found = find_fragment(resources_.front(), fragment)) return found;
  return find_definition(fragment, from);
}

// Generators paste a model's schema, with its "$defs", inside another and leave its references as
// they were. Some also leave the slashes in a definition's name unescaped.
std::optional<Location> References::find_definition(std::string_view fragment,
                                                    std::string_view from) const {
  if (!fragment.starts_with('/') || !holds_definitions(pop_key(fragment))) return std::nullopt;
  for (std::string name; !fragment.empty(); name += '/') {
    name += pop_key(fragment);
    const auto known = definitions_.find(name);
    if (known == definitions_.end()) continue;
    if (const Location* definition = known->second.nearest(from))
      if (auto found = follow(*definition, fragment)) return found;
  }
  return std::nullopt;
}

const Location* References::Namesakes::nearest(std::string_view from) const {
  for (;; from = from.substr(0, from.rfind('/'))) {
    if (const auto found = by_holder.find(from); found != by_holder.end()) return &found->second;
    if (from.empty()) return are_alike ? &by_holder.begin()->second : nullptr;
  }
}

std::optional<Location> References::find_fragment(const Resource& resource,
                                                  const std::string& fragment) const {
  if (!fragment.empty() && fragment[0] != '/') {
    const auto found = resource.anchors.find(fragment);
    if (found != resource.anchors.end()) return found->second;
    // Older validators took "#definitions/a" for a pointer, and schemas still rely on that.
    return fragment.find('/') != kNotFound ? find_fragment(resource, '/' + fragment) : std::nullopt;
  }
  if (auto found = follow(resource.root, fragment)) return found;
  return fragment == "/" ? std::optional(resource.root) : std::nullopt;  // and "#/"
}

std::optional<Location> References::follow(Location at, std::string_view pointer) const {
  while (!pointer.empty()) {
    const std::string key = pop_key(pointer);
    const Json* inner = find_child(*at.value, key);
    if (inner == nullptr) return std::nullopt;
    at = child(at, key, *inner);
  }
  return at;
}

const Json* References::find_child(const Json& parent, const std::string& key) const {
  if (parent.is_array()) {
    std::size_t i = SIZE_MAX;
    std::from_chars(key.data(), key.data() + key.size(), i);
    return i < parent.as_array().size() && std::to_string(i) == key ? &parent.as_array()[i]
                                                                    : nullptr;
  }
  if (!parent.is_object()) return nullptr;
  auto& members = members_[&parent];
  if (members.empty())
    for (const Json::Member& member : parent.as_object()) members[member.key] = &member.value;
  const auto found = members.find(key);
  return found != members.end() ? found->second : nullptr;
}

}  // namespace needle::schema
