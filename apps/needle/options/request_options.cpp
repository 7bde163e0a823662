#include "options/request_options.h"

#include <algorithm>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "needle/formats/io/file.h"
#include "needle/formats/text/ascii.h"

namespace needle::cli {

SettingFlags SettingFlags::over(const OpenedModel& model) const {
  api::Fields flags(given);
  return {
      api::read_settings(flags, model.reading([&] { return stored_in(model.archive.trailer()); })),
      given};
}

DecodeOptions SettingFlags::options() const {
  if (!decoding.grammar && decoding.think != Think::automatic)
    spdlog::warn("--think has no effect with --no-grammar, which forces nothing");
  if (decoding.sampling.temperature == 0 && (has("top_k") || has("top_p")))
    spdlog::warn("--top-k and --top-p have no effect without --temperature");
  return decoding;
}

// The grammar is on unless a flag turns it off.
std::string flag_of(std::string_view name) {
  std::string flag = (name == "grammar" ? "--no-" : "--") + std::string(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

Option add_setting(Command& command, SettingFlags& flags, std::string_view name) {
  using Kind = api::Setting::Kind;
  const api::Setting& setting = *std::ranges::find(api::all_settings(), name, &api::Setting::name);
  const std::string flag = flag_of(name);
  const std::string help(setting.help);
  const auto take = [&flags, &setting, flag](const Json& value) {
    try {
      setting.set(flags, value);
    } catch (const Error& error) {
      throw UsageError(fmt::format("{}: {}", flag, error.what()));
    }
    flags.given.set(setting.name, value);
  };
  if (setting.kind == Kind::flag) {
    const Option option = command.flag_for(
        flag, [take, value = !flag.starts_with("--no-")] { take(value); }, help);
    if (std::ranges::count(api::kStoredSettings, name) != 0)
      command
          .flag_for(
              "--no-" + flag.substr(2), [take] { take(false); },
              "The opposite, whatever the archive stores")
          .excludes(option);
    return option;
  }
  Option option = setting.kind == Kind::count ? command.option_for<std::size_t>(flag, take, help)
                  : setting.kind == Kind::number
                      ? command.option_for<double>(flag, take, help)
                      : command.option_for<std::string>(flag, take, help);
  return option.value_name(std::string(setting.shape));
}

void add_settings(Command& command, SettingFlags& flags,
                  std::initializer_list<std::string_view> except) {
  for (const api::Setting& setting : api::all_settings()) {
    command.group(setting.topic <= api::Setting::Topic::guard ? "Tools and guard" : "Decoding");
    if (std::ranges::count(except, setting.name) == 0) add_setting(command, flags, setting.name);
  }
}

Option add_tools_option(Command& command, std::optional<std::string>& tools,
                        const std::string& help) {
  return command.option("-t,--tools", tools, help).value_name("FILE");
}

JsonArgument read_json_argument(const std::string& option, const std::string& argument) {
  const std::string_view text = trimmed(argument);
  const bool bracketed = text.starts_with('[') || text.starts_with('{');
  std::error_code no_such_file;
  if (bracketed && !std::filesystem::exists(argument, no_such_file)) return {option, argument};
  return {input_name(argument), read_text_file(argument)};
}

ToolList tools_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return read_tool_text(argument.text); });
}

Json json_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return Json::parse(argument.text); });
}

std::optional<GivenTools> given_tools(const std::optional<std::string>& tools,
                                      const std::optional<std::string>& schema) {
  if (tools) {
    const JsonArgument argument = read_json_argument("--tools", *tools);
    return GivenTools{argument.place, tools_in(argument)};
  }
  if (!schema) return std::nullopt;
  const JsonArgument argument = read_json_argument("--schema", *schema);
  const Json json = json_in(argument);
  return GivenTools{argument.place,
                    {{within(argument.place, [&] { return tool_from_schema(json); })}}};
}

std::shared_ptr<const Toolbox> make_toolbox(std::optional<GivenTools> given,
                                            const OpenedModel& model,
                                            const api::Settings& settings) {
  const auto make = [&](std::optional<ToolList> list) {
    api::WantedTools tools = settings.tools_for(model.archive, std::move(list));
    return std::make_shared<const Toolbox>(std::move(tools.list), tools.options);
  };
  if (given) return within(given->place, [&] { return make(std::move(given->list)); });
  return model.reading([&] { return make(std::nullopt); });
}

}  // namespace needle::cli
