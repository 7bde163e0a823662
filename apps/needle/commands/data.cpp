#include <cstdlib>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/data/teacher.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/ascii.h"
#include "options/request_options.h"
#include "output/console.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

constexpr std::size_t kMaxSentenceBytes = std::size_t{1} << 20;

struct DataFlags {
  std::optional<std::string> sentences;
  std::optional<std::string> tools;
  std::optional<std::size_t> count;
  std::size_t seed = 0;
  std::optional<std::string> out;
  std::optional<std::string> test;
  bool no_english = false;
  SettingFlags settings;
  std::optional<std::string> teacher;
  std::optional<std::string> teacher_model;
};

std::vector<Tool> tools_for(const DataFlags& flags) {
  const JsonArgument argument = read_json_argument("--tools", flags.tools.value_or(""));
  const Toolbox checked(tools_in(argument), {.is_strict = true});
  for (const std::string& warning : checked.warnings()) spdlog::warn("{}", warning);
  std::vector<Tool> tools = checked.list().tools;
  if (tools.empty()) fail("{}: has no tools", argument.place);
  for (Tool& tool : tools)
    if (flags.settings.local_times) allow_local_times(tool.parameters);
  return tools;
}

data::Teacher teacher_at(const std::string& address, const DataFlags& flags) {
  const std::optional<hub::Url> url = hub::Url::parse(address);
  if (!url)
    throw UsageError(
        "--teacher: expected an http or https address, such as http://localhost:11434/v1");
  const std::string key(trimmed(io::environment_variable("NEEDLE_TEACHER_KEY").value_or("")));
  if (key.find_first_of("\r\n") != key.npos) fail("NEEDLE_TEACHER_KEY has a line break");
  return {*url, flags.teacher_model, key,
          [](const std::string& text) { spdlog::warn("{}", text); }};
}

Exit make_data(const DataFlags& flags) {
  expect_one_use_of_stdin({}, {flags.sentences, flags.tools});
  if ((!flags.sentences || flags.teacher) && (flags.count || flags.test))
    throw UsageError(
        "--count and --test are for drawing lines, from SENTENCES and with no --teacher");
  if (flags.test && (flags.test == "-" || (flags.out && is_same_path(*flags.out, *flags.test))))
    throw UsageError("--test: expected a file of its own");
  if (std::error_code absent; (!flags.sentences || flags.teacher) && flags.out &&
                              std::filesystem::is_regular_file(*flags.out, absent))
    throw UsageError(fmt::format(
        "--out: {} exists, and may hold your own sentences; name a new file", *flags.out));
  std::optional<AtomicFile> out;
  for (const auto& [flag, path] : {std::pair{"--out", flags.out}, {"--test", flags.test}})
    if (path && path != "-") expect_not_input(flag, *path, {}, {flags.sentences, flags.tools});
  if (flags.out && flags.out != "-") out.emplace(*flags.out);
  const auto emit = [&](const std::string& text) {
    if (!out) return print(text);
    out->write(bytes_of(text));
    out->commit();
  };

  const std::vector<Tool> tools = tools_for(flags);
  const std::string name =
      flags.sentences ? input_name(*flags.sentences) : "the file to start from";
  const std::string text =
      flags.sentences ? read_text_file(*flags.sentences) : data::starter_file(tools);
  if (!flags.sentences && !flags.teacher) {
    emit(text);
    return Exit::done;
  }
  const data::SentenceFile file = within(name, [&] {
    check_range("the number of bytes", text.size(), 0, kMaxSentenceBytes);
    return data::SentenceFile(text, tools);
  });
  const data::LineOptions options{flags.count.value_or(data::LineOptions().count), flags.seed,
                                  !flags.no_english, flags.test.has_value()};
  if (flags.teacher) {
    const std::string more = teacher_at(*flags.teacher, flags).more_sentences(text, file, options);
    if (more.empty()) {
      spdlog::error("the teacher wrote no new sentence that can be used");
      return Exit::answer_is_no;
    }
    emit(text +
         "\n# A model wrote the rest. Read it, and remove what your users would not mean.\n" +
         more);
    return Exit::done;
  }

  const data::Lines lines = within(name, [&] { return data::draw_lines(file, options); });
  for (const std::string& warning : lines.warnings) spdlog::warn("{}: {}", name, warning);
  std::vector<std::string> counts;
  counts.reserve(lines.counts.size());
  for (const auto& [kind, count] : lines.counts)
    counts.push_back(fmt::format("{} {}", kind, count));
  spdlog::info("lines: {}", format_list(counts));
  if (flags.test) write_file(*flags.test, bytes_of(lines.test));
  emit(lines.training);
  return Exit::done;
}

}  // namespace

void add_data(Command& needle) {
  Command command = needle.subcommand(
      "data", "Write lines for finetune and eval, from sentence templates",
      "needle data --tools tools.json --out sentences.ini\n"
      "needle data sentences.ini --tools tools.json --out train.jsonl --test test.jsonl");
  DataFlags& flags = command.runs(make_data);
  command
      .option("sentences", flags.sentences,
              "A file of sentences. Without it, one to start from is printed")
      .value_name("SENTENCES");
  add_tools_option(command, flags.tools, "The tool list, as a file or JSON text").required();
  command.option("--count", flags.count, "The most lines, 1000 by default").range(1, 1'000'000);
  command.option("--seed", flags.seed, "The same seed gives the same lines");
  command.option("-o,--out", flags.out, "By default, standard output").value_name("FILE");
  command
      .option("--test", flags.test, "Hold a fifth of the sentences out, and write their lines here")
      .value_name("FILE");
  command.flag("--no-english", flags.no_english,
               "Add no English: no number words, joined calls, prohibitions or questions");
  add_setting(command, flags.settings, "local_times");
  const Option teacher =
      command
          .option("--teacher", flags.teacher,
                  "Send the tools and sentences to this OpenAI-compatible server, and print the "
                  "file with those that it adds. NEEDLE_TEACHER_KEY is its key")
          .value_name("URL");
  command.option("--teacher-model", flags.teacher_model, "The model to ask there")
      .value_name("NAME")
      .needs(teacher);
}

}  // namespace needle::cli
