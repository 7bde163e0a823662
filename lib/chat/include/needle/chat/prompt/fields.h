#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/error.h"
#include "needle/formats/json.h"

namespace needle {

// What is wrong with one field.
struct FieldFault {
  std::string path;     // such as "messages[2].role"; empty for the outermost object
  std::string message;  // which starts with the path
  const char* code;     // as in OpenAI's errors
};

// An object in a request, which knows what has been read of it. A null is as good as absent.
class Fields {
 public:
  // Makes the exception for a fault. It must be no Error, or the fields around would add their
  // paths to it.
  using MakeException = std::exception_ptr (*)(const FieldFault&);

  // `place` is the object's own path, such as "messages[2]"; the body has none.
  Fields(const Json& object, MakeException make_exception, std::string place = {});

  const Json* find(std::string_view key);

  // Returns parse(the value).
  template <typename Parse>
  auto require(std::string_view key, Parse parse) {
    const Json* value = find(key);
    if (value == nullptr) refuse(key, "is missing");
    try {
      return parse(*value);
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

  std::vector<std::string> unread() const;
  void refuse_unread() const;

  [[noreturn]] void refuse(std::string_view key, std::string_view why,
                           const char* code = "bad_request") const;

 private:
  std::string path_of(std::string_view key) const;

  const Json::Object* members_;
  MakeException make_exception_;
  std::string place_;
  std::vector<bool> is_read_;
};

}  // namespace needle
