// The grammar and the validator on public schemas, tool lists and calls.
#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>

#include "grammar/support.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/line_reader.h"
#include "needle/grammar/validator.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle::test {
namespace {

std::set<std::filesystem::path> files_in(std::string_view folder, std::string_view prefix) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(shared_path(folder)))
    if (entry.path().filename().string().starts_with(prefix)) files.insert(entry.path());
  return files;
}

std::vector<Json> lines_of(std::string_view prefix) {
  std::vector<Json> lines;
  for (const auto& file : files_in("corpora", prefix)) {
    LineReader reader(file);
    while (const auto line = reader.next()) lines.push_back(Json::parse(line->text));
  }
  // These call a malformed date valid, since to them a format is only an annotation.
  std::erase_if(lines, [](const Json& line) {
    return line.at("id").as_string().starts_with("suite/format/");
  });
  return lines;
}

const Tokens& tokens() {
  static const Tokens loaded("gen3-8192.model");
  return loaded;
}

// Every key, and with `strings` every string, at any depth.
void collect_words(const Json& value, bool strings, std::set<std::string>& words) {
  if (strings && value.is_string()) words.insert(value.as_string());
  if (value.is_array())
    for (const Json& item : value.as_array()) collect_words(item, strings, words);
  if (!value.is_object()) return;
  for (const auto& [key, inner] : value.as_object()) {
    words.insert(key);
    collect_words(inner, strings, words);
  }
}

bool names_every_key(const Json& schema, const Json& instance) {
  std::set<std::string> named;
  std::set<std::string> keys;
  collect_words(schema, true, named);
  collect_words(instance, false, keys);
  return std::ranges::includes(named, keys);
}

TEST_CASE("the validator agrees with every label") {
  for (const Json& line : lines_of("schemas-")) {
    const Validator validator(line.at("schema"));
    for (const Json& test : line.at("tests").as_array()) {
      CAPTURE(line.at("id").as_string(), test.dump());
      CHECK(!validator.validate(test.at("data")) == test.at("valid").as_bool());
    }
  }
}

TEST_CASE("the grammar writes the valid instances, and no invalid one unless it lists a keyword") {
  std::size_t valid = 0;
  std::size_t written = 0;
  for (const Json& line : lines_of("schemas-s")) {
    const Grammar grammar = Grammar::for_schema(line.at("schema"));
    for (const Json& test : line.at("tests").as_array()) {
      CAPTURE(line.at("id").as_string(), test.dump());
      const bool can_write = writes(grammar, test.at("data").dump());
      if (!test.at("valid").as_bool()) {
        CHECK((!can_write || !grammar.unenforced().empty()));
      } else if (names_every_key(line.at("schema"), test.at("data"))) {
        ++valid;
        written += can_write ? 1 : 0;
      }
    }
  }
  fmt::print("the grammar writes {} of {} valid instances\n", written, valid);
  CHECK(written * 100 >= valid * 95);
}

TEST_CASE("every answer that fits its schema is allowed token by token") {
  std::size_t answers = 0;
  TokenMask mask;
  for (const Json& line : lines_of("toolcalls-")) {
    CAPTURE(line.at("id").as_string());
    if (line.find("answers_violate_schema") != nullptr) continue;
    const std::vector<Tool> tools = parse_tools(line.at("tools"));
    Matcher matcher(Grammar::for_tools(tools));
    ++answers;
    const std::string text = line.at("answers").dump();
    for (const TokenId id :
         tokens().tokenizer.encode(text, {.dummy_prefix = false, .markers = false})) {
      matcher.fill_allowed(tokens().trie, mask);
      if (!mask.contains(id) || !matcher.accept(tokens().bytes[id])) break;
    }
    CHECK(matcher.text() == text);
    CHECK(matcher.is_complete());
    CHECK_FALSE(validate_calls(line.at("answers"), tools));
  }
  CHECK(answers > 2'000);
}

// Returns how many walks came to an end.
template <typename Validate>
std::size_t check_walks(const Grammar& grammar, int count, const Validate& validate) {
  static std::mt19937 random(5);
  std::size_t finished = 0;
  for (int i = 0; i < count && !grammar.is_empty(); ++i) {
    const Walk walk = random_walk(grammar, tokens(), random, 300);
    CAPTURE(walk.text);
    REQUIRE_FALSE(walk.is_stuck);
    if (!walk.is_complete || !grammar.unenforced().empty()) continue;
    ++finished;
    REQUIRE_FALSE(validate(Json::parse(walk.text)));
  }
  return finished;
}

TEST_CASE("random tokens under each schema are never stuck, and end valid") {
  std::size_t finished = 0;
  for (const Json& line : lines_of("schemas-")) {
    CAPTURE(line.at("id").as_string());
    const Validator validator(line.at("schema"));
    finished += check_walks(Grammar::for_schema(line.at("schema")), 10,
                            [&](const Json& value) { return validator.validate(value); });
  }
  CHECK(finished > 3'000);
}

TEST_CASE("every tool of the catalogues loads, and random calls to it are valid") {
  std::size_t loaded = 0;
  std::size_t finished = 0;
  for (const auto& file : files_in("corpora/catalogues", "")) {
    const std::vector<Tool> tools = parse_tools(read_text_file(file));
    loaded += tools.size() - Grammar::for_tools(tools).left_out().size();
    for (const Tool& tool : tools) {
      CAPTURE(tool.name);
      finished += check_walks(Grammar::for_tools({&tool, 1}, {.least = 1, .most = 1}), 10,
                              [&](const Json& calls) { return validate_calls(calls, tools); });
    }
  }
  CHECK(loaded == 223);
  CHECK(finished > 1'500);
}

}  // namespace
}  // namespace needle::test
