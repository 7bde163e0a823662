#include "needle/api/loose_json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "needle/formats/error.h"
#include "needle/formats/text/unicode.h"

namespace needle::api {
namespace {

// Writes what the reader finds as strict JSON. RapidJSON finds a handler's methods by their names.
// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
class StrictWriter : public rapidjson::Writer<rapidjson::StringBuffer> {
 public:
  using Writer::Writer;

  bool RawNumber(const char* text, rapidjson::SizeType size, bool) {
    const bool is_finite = size > 0 && text[size - 1] >= '0' && text[size - 1] <= '9';
    return is_finite ? RawValue(text, size, rapidjson::kNumberType) : Null();
  }
  bool StartObject() { return has_room() && Writer::StartObject(); }
  bool StartArray() { return has_room() && Writer::StartArray(); }

 private:
  bool has_room() const { return level_stack_.GetSize() / sizeof(Level) < Json::kMaxDepth; }
};
// NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

}  // namespace

Json parse_loose_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    if (text.find('\0') != std::string_view::npos) throw;  // RapidJSON would stop there
  }
  constexpr unsigned kFlags = rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag |
                              rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  const std::string terminated = std::string(text) + '\n';  // which ends a last comment
  rapidjson::StringStream input(terminated.c_str());
  rapidjson::StringBuffer strict;
  StrictWriter writer(strict);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(input, writer);
  if (result.Code() == rapidjson::kParseErrorTermination)
    fail("is nested deeper than the limit of {}", Json::kMaxDepth);
  if (result.IsError())
    fail("{}: {}", describe_position(terminated, std::min(result.Offset(), text.size())),
         rapidjson::GetParseError_En(result.Code()));
  return within("without its comments and spaces", [&] {
    return Json::parse({strict.GetString(), strict.GetSize()});
  });
}

}  // namespace needle::api
