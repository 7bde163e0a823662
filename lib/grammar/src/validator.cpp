#include "needle/grammar/validator.h"

#include "needle/formats/error.h"
#include "needle/grammar/schema/document.h"
#include "needle/grammar/schema/evaluate.h"

namespace needle {
namespace {

// Calls visit(part, pointer) from the outside in, and enters a part only if that returns true.
template <typename Visit>
void walk(const Json& value, const std::string& pointer, const Visit& visit) {
  if (!visit(value, pointer)) return;
  if (value.is_object())
    for (const auto& [key, inner] : value.as_object())
      walk(inner, schema::pointer_to(pointer, key), visit);
  if (value.is_array())
    for (std::size_t i = 0; i < value.as_array().size(); ++i)
      walk(value.as_array()[i], fmt::format("{}/{}", pointer, i), visit);
}

std::string abridged(const Json& value) {
  const std::string text = value.dump();
  const std::string start = fmt::format("{:.80}", text);
  return start.size() < text.size() ? start + "..." : start;
}

std::string explain(const schema::Failure& failure) {
  if (failure.gave_up)
    return fmt::format("\"{}\" takes more work to check than the limit", failure.keyword);
  if (failure.key) {
    const bool present = failure.value->find(*failure.key) != nullptr;
    return fmt::format("the key {} is {}, which breaks \"{}\"", abridged(*failure.key),
                       present ? "present" : "missing", failure.keyword);
  }
  const Json* demand = failure.schema->source->find(failure.keyword);
  if (demand == nullptr)
    return fmt::format("found {}, where the schema is false", abridged(*failure.value));
  return fmt::format("found {}, which breaks \"{}\": {}", abridged(*failure.value), failure.keyword,
                     abridged(*demand));
}

Violation violation_at(const std::string& pointer, std::string_view keyword,
                       const std::string& reason) {
  // A key may hold a line break, so the pointer is escaped as JSON would.
  const std::string quoted = Json(pointer).dump();
  const std::string place = pointer.empty() ? "the root" : quoted.substr(1, quoted.size() - 2);
  return {pointer, std::string(keyword), place + ": " + reason};
}

std::optional<Violation> first_violation(const schema::Document& document, const Json& instance,
                                         const std::string& instance_pointer) {
  const std::optional<schema::Failure> failure = schema::evaluate(document.root(), instance);
  if (!failure) return std::nullopt;
  std::string place;
  walk(instance, instance_pointer, [&](const Json& part, const std::string& pointer) {
    if (&part == failure->value) place = pointer;
    return &part != failure->value;
  });
  return violation_at(place, failure->keyword, explain(*failure));
}

std::optional<Violation> validate_call(const Json& call, const std::string& pointer,
                                       std::span<const Tool> tools) {
  const Json* name = call.find("name");
  const Json* arguments = call.find("arguments");
  if (name == nullptr || !name->is_string() || arguments == nullptr || !arguments->is_object() ||
      call.as_object().size() != 2)
    return violation_at(
        pointer, "type",
        fmt::format(R"(found {}; expected {{"name":"...","arguments":{{...}}}})", abridged(call)));

  const auto tool = std::ranges::find(tools, name->as_string(), &Tool::name);
  if (tool == tools.end())
    return violation_at(pointer + "/name", "enum",
                        fmt::format("found {}; expected the name of a tool", abridged(*name)));

  const std::string place = "tool " + abridged(*name);
  std::optional<Violation> violation = within(place, [&] {
    return first_violation(schema::Document(tool->parameters), *arguments, pointer + "/arguments");
  });
  if (violation) violation->message.insert(0, place + ": ");
  return violation;
}

}  // namespace

struct Validator::Schema {
  explicit Schema(Json given) : source(std::move(given)), document(source) {}

  Json source;
  schema::Document document;
};

Validator::Validator(const Json& schema) : schema_(std::make_shared<Schema>(schema)) {}

std::optional<Violation> Validator::validate(const Json& instance) const {
  return first_violation(schema_->document, instance, "");
}

std::optional<Violation> validate_calls(const Json& calls, std::span<const Tool> tools) {
  if (!calls.is_array())
    return violation_at("", "type",
                        fmt::format("found {}; expected an array of calls", calls.type_name()));
  for (std::size_t i = 0; i < calls.as_array().size(); ++i)
    if (auto violation = validate_call(calls.as_array()[i], fmt::format("/{}", i), tools))
      return violation;
  return std::nullopt;
}

}  // namespace needle
