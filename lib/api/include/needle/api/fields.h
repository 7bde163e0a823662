#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/error.h"
#include "needle/formats/json.h"

namespace needle::api {

// What is wrong with one field. The message starts with its path.
struct FieldError : Error {
  FieldError(const std::string& message, std::string field, const char* error_code = "bad_request")
      : Error(message), path(std::move(field)), code(error_code) {}

  std::string path;  // such as "messages[2].role"; empty for the outermost object
  const char* code;  // as in OpenAI's errors
};

// An object in a request, which knows what has been read of it. A null is as good as absent.
// Every failure is a FieldError.
class Fields {
 public:
  // `place` is the object's own path, such as "messages[2]"; the body has none.
  explicit Fields(const Json& object, std::string place = {});

  const std::string& place() const { return place_; }
  const Json* find(std::string_view key);

  // Returns parse(the value).
  template <typename Parse>
  auto require(std::string_view key, Parse parse) {
    const Json* value = find(key);
    if (value == nullptr) refuse(key, "is missing");
    try {
      return parse(*value);
    } catch (const FieldError&) {
      throw;
    } catch (const Error& error) {
      refuse(key, error.what());
    }
  }

  template <typename Parse>
  auto read(std::string_view key, Parse parse) {
    return find(key) != nullptr ? std::optional(require(key, parse)) : std::nullopt;
  }

  std::string text(std::string_view key);
  std::optional<std::string> optional_text(std::string_view key);
  std::optional<bool> flag(std::string_view key);
  std::optional<double> number(std::string_view key, double least, double most);
  std::optional<std::size_t> count(std::string_view key, std::int64_t least);
  Fields object(std::string_view key);
  std::vector<Fields> objects(std::string_view key);

  // For a feature that we lack: the key may only have the value that turns it off, as JSON text.
  void allow_only(std::string_view key, std::string_view json);

  // The same for one that does no harm by its absence. Any other value is left unread.
  void skip_if(std::string_view key, std::string_view json);

  std::vector<std::string> unread() const;  // as paths

  [[noreturn]] void refuse(std::string_view key, std::string_view why,
                           const char* code = "bad_request") const;

 private:
  std::string path_of(std::string_view key) const;

  const Json::Object* members_;
  std::string place_;
  std::vector<bool> is_read_;
};

}  // namespace needle::api
