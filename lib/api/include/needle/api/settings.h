// The options of a turn and of its tools, declared once. The flags, the C interface and the server
// all read this table, so `--top-k 5` and {"top_k": 5} cannot drift apart.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "needle/api/fields.h"
#include "needle/chat/decode_options.h"
#include "needle/formats/archive.h"
#include "needle/tools/toolbox.h"

namespace needle::api {

struct WantedTools {
  ToolList list;
  ToolboxOptions options;
};

struct Settings {
  // The defaults that the archive stores. One that is not valid is an Error.
  static Settings stored_in(const Trailer& trailer);

  DecodeOptions decoding;
  std::string system;
  std::optional<ToolStyle> tool_style;
  std::optional<std::size_t> max_tools;
  bool local_times = false;

  // For tools that are given.
  ToolboxOptions toolbox_options(int generation) const;
  // The tools that are given, or else those that the archive stores, in the style that it records.
  WantedTools tools_for(const Archive& archive, std::optional<ToolList> given) const;
};

struct Setting {
  enum class Topic { tools, guard, decoding, sampling };
  enum class Kind { flag, count, number, choice, text };
  struct Range {
    double least = 0;
    double most = 0;  // 0 for no bound
  };

  std::string_view name;  // as a key. Its flag has dashes for the underscores
  Topic topic;
  Kind kind;
  Range range;
  std::string_view
      shape;  // what stands for its value in the help: "P", or the choices, as "on|off"
  std::string_view help;
  void (*assign)(Settings& settings, const Json& value);

  // A value of another kind, or out of range, is an Error.
  void set(Settings& settings, const Json& value) const;
};

std::span<const Setting> all_settings();

// Those that an archive may store.
inline constexpr std::string_view kStoredSettings[] = {
    "system", "tool_style", "max_tools", "local_times", "tell_date", "guard", "min_confidence"};

// Reads those that a single turn may change, which are all but the tools', and leaves `except`.
DecodeOptions read_turn_settings(Fields& fields, DecodeOptions defaults,
                                 std::initializer_list<std::string_view> except = {});
Settings read_settings(Fields& fields, Settings defaults);

}  // namespace needle::api
