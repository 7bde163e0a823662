#include "needle/api/settings.h"

#include <algorithm>
#include <charconv>

namespace needle::api {
namespace {

using Topic = Setting::Topic;
using enum Setting::Kind;

// A count of 64 bits. One that is negative stands for its bits, as other servers read a seed.
std::uint64_t count_in(const Json& value) {
  const std::string& digits = value.number_spelling();
  std::uint64_t whole = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), whole);
  const bool is_plain = error == std::errc() && end == digits.data() + digits.size();
  return is_plain ? whole : static_cast<std::uint64_t>(value.as_integer());
}

std::size_t size_in(const Json& value) { return saturated_size(count_in(value)); }

Think think_named(std::string_view name) {
  return name == "auto" ? Think::automatic : name == "on" ? Think::on : Think::off;
}

// clang-format off
constexpr Setting kSettings[] = {
    {"guard", Topic::guard, choice, {}, "off|on|strict",
     "on, the default: a call needs the request's support, and values that it settles are "
     "corrected; strict: every value must also be in the request's own words; off: the model's own "
     "calls",
     [](Settings& to, const Json& value) { to.decoding.guard = guard_named(value.as_string()); }},
    {"min_confidence", Topic::guard, number, {0, 1}, "P", "Withhold calls whose confidence is lower",
     [](Settings& to, const Json& value) { to.decoding.min_confidence = value.as_double(); }},
    {"now", Topic::guard, text, {}, "TIME",
     "The present, such as 2026-03-02T09:30, for the guard and to tell the model the day; or none. "
     "By default the machine's, but in a replay none. A date: in the system text comes first",
     [](Settings& to, const Json& value) { to.decoding.now = WallClock::parse(value.as_string()); }},
    {"tell_date", Topic::guard, flag, {}, "",
     "Tell the model the day when a tool takes a date, which is the default unless it was tuned without",
     [](Settings& to, const Json& value) { to.decoding.tells_date = value.as_bool(); }},
    {"explain", Topic::guard, flag, {}, "",
     "Show each argument's probability and runners-up, and where the grammar overruled the model",
     [](Settings& to, const Json& value) { to.decoding.explain = value.as_bool(); }},

    {"system", Topic::tools, text, {}, "TEXT",
     "Text that comes before the tools, for requests that bring none of their own",
     [](Settings& to, const Json& value) { to.system = value.as_string(); }},
    {"tool_style", Topic::tools, choice, {}, "tidy|vendor|verbatim",
     "How the model is shown the tools: tidy, the default, as it knows them from training; vendor, "
     "as the vendor's engine does; verbatim, as they are written",
     [](Settings& to, const Json& value) { to.tool_style = tool_style_named(value.as_string()); }},
    {"local_times", Topic::tools, flag, {}, "", "Let a time or a date-time have no UTC offset",
     [](Settings& to, const Json& value) { to.local_times = value.as_bool(); }},
    {"max_tools", Topic::tools, count, {1, kMaxTools}, "N",
     "Offer only so many tools, those that best match the request",
     [](Settings& to, const Json& value) { to.max_tools = size_in(value); }},

    {"grammar", Topic::decoding, flag, {}, "", "Mask and force nothing, so that a call may be invalid",
     [](Settings& to, const Json& value) { to.decoding.grammar = value.as_bool(); }},
    {"max_new_tokens", Topic::decoding, count, {1}, "N", "The most tokens in an answer, 512 by default",
     [](Settings& to, const Json& value) { to.decoding.max_new_tokens = size_in(value); }},
    {"think", Topic::decoding, choice, {}, "auto|on|off", "Whether reasoning comes before the call",
     [](Settings& to, const Json& value) { to.decoding.think = think_named(value.as_string()); }},

    {"temperature", Topic::sampling, number, {0, 1e6}, "T", "0, the default, takes the likeliest token",
     [](Settings& to, const Json& value) { to.decoding.sampling.temperature = value.as_double(); }},
    {"top_k", Topic::sampling, count, {}, "N", "Sample from so many of the likeliest tokens; 0 is all",
     [](Settings& to, const Json& value) { to.decoding.sampling.top_k = size_in(value); }},
    {"top_p", Topic::sampling, number, {0, 1}, "P",
     "Sample from the likeliest tokens that reach this probability",
     [](Settings& to, const Json& value) { to.decoding.sampling.top_p = value.as_double(); }},
    {"seed", Topic::sampling, count, {-0x1p63}, "N", "Make sampling repeatable",
     [](Settings& to, const Json& value) { to.decoding.sampling.seed = count_in(value); }},
};
// clang-format on

void read_into(Settings& settings, const Setting& setting, Fields& fields) {
  fields.read(setting.name, [&](const Json& value) {
    setting.set(settings, value);
    return true;
  });
}

}  // namespace

Settings Settings::stored_in(const Trailer& trailer) {
  return within("its stored settings", [&] {
    for (const auto& [name, value] : trailer.settings.as_object())
      if (std::ranges::count(kStoredSettings, name) == 0)
        fail("found '{:.60}', which this version of needle does not know", name);
    Fields fields(trailer.settings);
    return read_settings(fields, {});
  });
}

ToolboxOptions Settings::toolbox_options(int generation) const {
  return {.max_tools = max_tools,
          .style = tool_style.value_or(ToolStyle::tidy),
          .local_times = local_times,
          .generation = generation};
}

WantedTools Settings::tools_for(const Archive& archive, std::optional<ToolList> given) const {
  ToolboxOptions options = toolbox_options(static_cast<int>(archive.geometry().generation));
  if (!given) {
    given =
        within("its stored tools", [&] { return read_tool_text(archive.tools().value_or("[]")); });
    if (!tool_style && archive.tools()) options.style = archive.trailer().style;
  }
  if (std::ranges::any_of(given->tools, &Tool::extracts)) options.calls.most = 1;
  return {std::move(*given), options};
}

void Setting::set(Settings& settings, const Json& value) const {
  if (kind == count || kind == number) {
    if (kind == count) count_in(value);
    const double found = value.as_double();
    if (range.most == 0 && found < range.least)
      fail("found {}; expected {} or more", value.dump(), range.least);
    if (range.most != 0 && (found < range.least || found > range.most))
      fail("found {}; expected {} to {}", value.dump(), range.least, range.most);
  }
  if (kind == choice &&
      (value.as_string().find('|') != std::string::npos ||
       fmt::format("|{}|", shape).find("|" + value.as_string() + "|") == std::string::npos)) {
    std::string listed(shape);
    listed.replace(listed.rfind('|'), 1, " or ");
    for (std::size_t at = 0; (at = listed.find('|')) != listed.npos;) listed.replace(at, 1, ", ");
    fail("found '{:.60}'; expected {}", value.as_string(), listed);
  }
  assign(settings, value);
}

std::span<const Setting> all_settings() { return kSettings; }

DecodeOptions read_turn_settings(Fields& fields, DecodeOptions defaults,
                                 std::initializer_list<std::string_view> except) {
  Settings settings{std::move(defaults)};
  for (const Setting& setting : kSettings)
    if (setting.topic != Topic::tools && std::ranges::count(except, setting.name) == 0)
      read_into(settings, setting, fields);
  return std::move(settings.decoding);
}

Settings read_settings(Fields& fields, Settings defaults) {
  for (const Setting& setting : kSettings) read_into(defaults, setting, fields);
  return defaults;
}

}  // namespace needle::api
