#include "options.h"

#include <cstring>

#include "needle/chat/tools/tool_style.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/dispatch.h"
#include "needle/kernels/thread_team.h"

namespace needle::ndl {
namespace {

std::optional<std::size_t> count_up_to(chat::Fields& options, std::string_view key,
                                       std::size_t most) {
  const std::optional<std::size_t> count = options.count(key, 1);
  if (count > most) options.refuse(key, fmt::format("found {}; expected 1 to {}", *count, most));
  return count;
}

Think think_named(const Json& name) {
  if (name.as_string() == "auto") return Think::automatic;
  if (name.as_string() != "on" && name.as_string() != "off")
    fail("found '{:.60}'; expected auto, on or off", name.as_string());
  return name.as_string() == "on" ? Think::on : Think::off;
}

const kernels::KernelSet* kernels_named(const Json& name) {
  const kernels::KernelSet* set = kernels::find_kernels(name.as_string());
  if (set == nullptr)
    fail("found '{:.60}'; usable here: {}", name.as_string(), kernels::usable_kernel_names());
  return set;
}

// JSON text in a string keeps the spelling of its numbers, which many languages' values do not.
ToolList tools_in(const Json* tools, const Json* schema, const Archive& archive) {
  if (schema != nullptr)
    return {{tool_from_schema(schema->is_string() ? Json::parse(schema->as_string()) : *schema)}};
  ToolList list = tools == nullptr     ? read_tool_text(archive.tools().value_or("[]"))
                  : tools->is_string() ? read_tool_text(tools->as_string())
                                       : read_tool_list(*tools);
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

void refuse_unread(const chat::Fields& options) {
  if (const std::vector<std::string> unread = options.unread(); !unread.empty())
    fail("found the key '{:.60}', which is no option of this call", unread.front());
}

Arithmetic read_arithmetic(chat::Fields& options) {
  return {options.read("kernels", kernels_named).value_or(nullptr),
          options.flag("exact").value_or(false)};
}

EngineOptions read_engine_options(chat::Fields& options) {
  EngineOptions engine{
      .pass = {count_up_to(options, "threads", kernels::ThreadTeam::kMaxThreads).value_or(0),
               count_up_to(options, "chunk", PassOptions::kMaxChunk).value_or(0)},
      .kv_window = options.count("kv_window", 0),
      .prefix_cache = options.optional_text("prefix_cache")};
  if (engine.prefix_cache == "") options.refuse("prefix_cache", "is empty; expected a folder");
  return engine;
}

DecodeOptions read_decode_options(chat::Fields& options, DecodeOptions defaults) {
  const auto assign = [](auto& value, const auto& given) {
    if (given) value = *given;  // NOLINT(*-optional-value-conversion): some values are not optional
  };
  DecodeOptions decoding = std::move(defaults);
  assign(decoding.max_new_tokens, options.count("max_new_tokens", 1));
  assign(decoding.grammar, options.flag("grammar"));
  assign(decoding.think, options.read("think", think_named));
  assign(decoding.min_confidence, options.number("min_confidence", 0, 1));
  assign(decoding.guard,
         options.read("guard", [](const Json& name) { return guard_named(name.as_string()); }));
  assign(decoding.now,
         options.read("now", [](const Json& now) { return WallClock::parse(now.as_string()); }));
  assign(decoding.explain, options.flag("explain"));
  SamplingOptions& sampling = decoding.sampling;
  assign(sampling.temperature, options.number("temperature", 0, 1e6));
  assign(sampling.top_k, options.count("top_k", 0));
  assign(sampling.top_p, options.number("top_p", 0, 1));
  assign(sampling.seed, options.read("seed", [](const Json& seed) {
    return static_cast<std::uint64_t>(seed.as_integer());
  }));
  return decoding;
}

ConversationOptions read_conversation_options(chat::Fields& options, const Archive& archive) {
  ConversationOptions read{.decoding = read_decode_options(options, {})};
  if (options.flag("raw").value_or(false)) return read;

  const Json* tools = options.find("tools");
  const Json* schema = tools == nullptr ? options.find("schema") : nullptr;
  const bool are_stored = tools == nullptr && schema == nullptr;
  read.tools = blaming(NDL_BAD_TOOLS, [&] { return tools_in(tools, schema, archive); });
  read.system = options.optional_text("system").value_or("");
  const auto style = options.read(
      "tool_style", [](const Json& name) { return tool_style_named(name.as_string()); });
  read.toolbox = {.max_tools = count_up_to(options, "max_tools", kMaxTools),
                  .style = style.value_or(are_stored ? archive.tool_style() : ToolStyle::tidy),
                  .local_times = options.flag("local_times").value_or(false),
                  .generation = static_cast<int>(archive.geometry().generation)};
  if (schema != nullptr) read.toolbox.calls.most = 1;
  return read;
}

}  // namespace needle::ndl
