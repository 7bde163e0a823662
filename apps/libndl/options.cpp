#include <cstring>

#include "model.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/dispatch.h"
#include "needle/kernels/thread_team.h"

namespace needle::ndl {
namespace {

const kernels::KernelSet* kernels_named(const Json& name) {
  const kernels::KernelSet* set = kernels::find_kernels(name.as_string());
  if (set == nullptr)
    fail("found '{:.60}'; usable here: {}", name.as_string(), kernels::usable_kernel_names());
  return set;
}

// JSON text in a string keeps the spelling of its numbers, which many languages' values do not.
std::optional<ToolList> tools_in(const Json* tools, const Json* schema) {
  if (schema != nullptr)
    return ToolList{
        {tool_from_schema(schema->is_string() ? Json::parse(schema->as_string()) : *schema)}};
  if (tools == nullptr) return std::nullopt;
  ToolList list = read_tool_list(*tools);
  if (list.tools.empty()) list.expect_all_readable();
  return list;
}

}  // namespace

Json parse_options(const char* text) {
  if (text == nullptr || *text == '\0') return Json::Object();
  return within("the options", [&] {
    check_range("their length", std::strlen(text), 0, kMaxTextBytes);
    Json json = Json::parse(text);
    if (!json.is_object()) fail("found {}; expected an object", json.type_name());
    return json;
  });
}

void refuse_unread(const api::Fields& options) {
  if (const std::vector<std::string> unread = options.unread(); !unread.empty())
    fail("found the key '{:.60}', which is no option of this call", unread.front());
}

std::optional<std::size_t> count_up_to(api::Fields& options, std::string_view key,
                                       std::size_t most) {
  const std::optional<std::size_t> count = options.count(key, 1);
  if (count > most) options.refuse(key, fmt::format("found {}; expected 1 to {}", *count, most));
  return count;
}

EngineOptions read_engine_options(api::Fields& options) {
  EngineOptions engine{
      .pass = {count_up_to(options, "threads", kernels::ThreadTeam::kMaxThreads).value_or(0),
               count_up_to(options, "chunk", PassOptions::kMaxChunk).value_or(0)},
      .kv_window = options.count("kv_window", 0),
      .prefix_cache = options.optional_text("prefix_cache")};
  if (engine.prefix_cache == "") options.refuse("prefix_cache", "is empty; expected a folder");
  return engine;
}

EngineOptions read_model_options(api::Fields& options) {
  EngineOptions engine = read_engine_options(options);
  engine.arithmetic = {options.read("kernels", kernels_named).value_or(nullptr),
                       options.flag("exact").value_or(false)};
  return engine;
}

ConversationOptions read_conversation_options(api::Fields& options, const Archive& archive) {
  if (options.flag("raw").value_or(false))
    return {.decoding = api::read_turn_settings(options, {})};
  const api::Settings settings = api::read_settings(
      options, blaming(NDL_BAD_MODEL, [&] { return api::Settings::stored_in(archive.trailer()); }));
  const Json* tools = options.find("tools");
  const Json* schema = tools == nullptr ? options.find("schema") : nullptr;
  return {
      blaming(NDL_BAD_TOOLS, [&] { return settings.tools_for(archive, tools_in(tools, schema)); }),
      settings.system, settings.decoding};
}

}  // namespace needle::ndl
