// A file of sentence templates, in the syntax of Home Assistant and Rhasspy. docs/data.md describes
// it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "needle/grammar/tool_list.h"

namespace needle::data {

struct Template {
  enum class Kind { text, sequence, choice, any_order, slot, rule };

  static constexpr std::size_t kMaxDepth = 64;  // of brackets

  static Template parse(std::string_view text);

  Kind kind = Kind::sequence;
  std::string text;  // or the name of a slot's argument, or of a rule
  std::string list;  // of a slot's values
  std::vector<Template> parts;
};

struct Sentence {
  std::size_t line;
  Template words;
};

struct Section {
  std::string heading;  // as it was written
  const Tool* tool;     // null for requests to decline
  Json fixed;           // arguments that every sentence has
  std::vector<Sentence> sentences;
};

// One entry of a list in [values].
struct ListedValue {
  Template words;
  std::optional<std::string> value;  // if it is not the words themselves
  Json range;                        // the schema of "1..10", which has no words
};

// Sections refer to the tools, which must outlive this. An Error names its line.
struct SentenceFile {
  SentenceFile(std::string_view text, std::span<const Tool> tools);

  std::span<const Tool> tools;
  std::vector<Section> sections;
  std::map<std::string, Template> rules;
  std::map<std::string, std::vector<ListedValue>> values;
};

// A file to edit, with a sentence for each tool.
std::string starter_file(std::span<const Tool> tools);

}  // namespace needle::data
