#include "needle/api/fields.h"

#include "needle/formats/bytes.h"

namespace needle::api {
namespace {

bool is_written_as(const Json& value, std::string_view json) {
  const std::string found = value.dump();
  return found == json || found == fmt::format("{}.0", json);
}

}  // namespace

Fields::Fields(const Json& object, std::string place) : place_(std::move(place)) {
  if (!object.is_object())
    throw FieldError(fmt::format("{}: found {}; expected an object",
                                 place_.empty() ? "the body" : place_, object.type_name()),
                     place_, "bad_request");
  members_ = &object.as_object();
  is_read_.resize(members_->size());
}

const Json* Fields::find(std::string_view key) {
  for (std::size_t i = 0; i < members_->size(); ++i) {
    const Json::Member& member = (*members_)[i];
    if (member.key != key || member.value.is_null()) continue;
    is_read_[i] = true;
    return &member.value;
  }
  return nullptr;
}

std::string Fields::text(std::string_view key) {
  return require(key, [](const Json& value) { return value.as_string(); });
}

std::optional<std::string> Fields::optional_text(std::string_view key) {
  return read(key, [](const Json& value) { return value.as_string(); });
}

std::optional<bool> Fields::flag(std::string_view key) {
  return read(key, [](const Json& value) { return value.as_bool(); });
}

std::optional<double> Fields::number(std::string_view key, double least, double most) {
  return read(key, [&](const Json& value) {
    const double found = value.as_double();
    if (found < least || found > most) fail("found {}; expected {} to {}", found, least, most);
    return found;
  });
}

std::optional<std::size_t> Fields::count(std::string_view key, std::int64_t least) {
  return read(key, [&](const Json& value) {
    const std::int64_t found = value.as_integer();
    if (found < least) fail("found {}; expected {} or more", found, least);
    return saturated_size(found);
  });
}

Fields Fields::object(std::string_view key) {
  return require(key, [&](const Json& value) { return Fields(value, path_of(key)); });
}

std::vector<Fields> Fields::objects(std::string_view key) {
  return require(key, [&](const Json& list) {
    std::vector<Fields> items;
    for (const Json& item : list.as_array())
      items.emplace_back(item, fmt::format("{}[{}]", path_of(key), items.size()));
    return items;
  });
}

void Fields::allow_only(std::string_view key, std::string_view json) {
  const Json* value = find(key);
  if (value != nullptr && !is_written_as(*value, json))
    refuse(key, fmt::format("found {:.60}; only {} is supported", value->dump(), json),
           "unsupported_value");
}

void Fields::skip_if(std::string_view key, std::string_view json) {
  for (std::size_t i = 0; i < members_->size(); ++i)
    if ((*members_)[i].key == key && is_written_as((*members_)[i].value, json)) is_read_[i] = true;
}

std::vector<std::string> Fields::unread() const {
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < members_->size(); ++i)
    if (!is_read_[i] && !(*members_)[i].value.is_null())
      keys.push_back(path_of((*members_)[i].key));
  return keys;
}

void Fields::refuse(std::string_view key, std::string_view why, const char* code) const {
  throw FieldError(fmt::format("{}: {}", path_of(key), why), path_of(key), code);
}

std::string Fields::path_of(std::string_view key) const {
  return fmt::format("{}{}{:.100}", place_, place_.empty() ? "" : ".", key);
}

}  // namespace needle::api
