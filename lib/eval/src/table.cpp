#include "table.h"

#include <algorithm>

#include <csv.h>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle {
namespace {

constexpr std::size_t kMostTitleRows = 20;

struct Record {
  std::size_t line;
  std::vector<std::string> cells;
};

// If a quote is never closed, the last record is what was read of that one, and `is_open` is set.
// With CSV_STRICT, so it is after any quote that is out of place.
struct Records {
  Records(std::string_view text, char delimiter, unsigned char options = 0) {
    const auto end_cell = [](void* cell, std::size_t size, void* self) {
      static_cast<Records*>(self)->all.back().cells.emplace_back(
          trimmed({static_cast<const char*>(cell), size}));
    };
    const auto end_record = [](int /*ending*/, void* self) {
      auto& records = *static_cast<Records*>(self);
      records.all.push_back({records.line + 1});
    };
    csv_parser parser{};
    csv_init(&parser, static_cast<unsigned char>(CSV_REPALL_NL | options));
    csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
    csv_set_blk_size(&parser, std::max<std::size_t>(text.size() / 16, 128));
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1, ++line) {
      end = std::min(text.find('\n', start), text.size());
      csv_parse(&parser, &text[start], end - start, end_cell, end_record, this);
      if (csv_error(&parser) == 0) csv_parse(&parser, "\n", 1, end_cell, end_record, this);
      if (csv_error(&parser) != 0) break;
    }
    is_open = all.back().line != line || csv_error(&parser) != 0;
    csv_free(&parser);
  }

  std::vector<Record> all{{1}};
  std::size_t line = 1;
  bool is_open = false;
};

// The key that a column stands for, or nothing.
std::string_view key_of(std::string_view heading) {
  constexpr std::pair<std::string_view, std::string_view> kColumns[] = {
      {"query", " query user_content request prompt utterance "},
      {"name", " tool_name tool function_name function name "},
      {"arguments", " tool_arguments arguments args parameters "},
      {"answers", " answers tool_calls function_calls "},
      {"tools", " tools "},
      {"system", " system "},
      {"reasoning", " reasoning "},
      {"weight", " weight "},
      {"id", " id "}};
  std::string word = lower_case(heading);
  std::ranges::replace_if(
      word, [](char c) { return c == ' ' || c == '-'; }, '_');
  for (const auto& [key, headings] : kColumns)
    if (headings.find(" " + word + " ") != headings.npos) return key;
  return {};
}

struct Header {
  explicit Header(const Record& record) {
    for (const std::string& cell : record.cells) keys.push_back(key_of(cell));
  }

  bool has(std::string_view key) const { return std::ranges::count(keys, key) != 0; }
  bool has_answers() const { return has("name") || has("answers"); }

  std::vector<std::string_view> keys;  // by column
};

void check_columns(const Header& header, const Record& record, LineRemarks& remarks) {
  if (header.has("name") && header.has("answers"))
    fail(
        "line {}: has a column for a tool's name, and one for a list of calls; expected one of the "
        "two",
        record.line);
  for (std::size_t i = 0; i < header.keys.size(); ++i) {
    const std::string& heading = record.cells[i];
    if (!header.keys[i].empty() && std::ranges::count(header.keys, header.keys[i]) > 1)
      fail("line {}: '{:.60}' and another column mean the same", record.line, heading);
    if (!header.keys[i].empty() || heading.empty()) continue;
    if (header.has("name") && !header.has("arguments"))
      fail(
          "line {}: has the column '{:.60}'; expected any arguments as JSON, in a column "
          "tool_arguments",
          record.line, heading);
    remarks.add(fmt::format("the column '{:.60}' is not read", heading), record.line);
  }
}

// A row with no tool is a request to decline.
Json row_of(const Header& header, const Record& headings, const Record& record) {
  Json row = Json::Object();
  for (std::size_t i = 0; i < std::max(record.cells.size(), header.keys.size()); ++i) {
    const bool is_named = i < header.keys.size() && !headings.cells[i].empty();
    const bool is_filled = i < record.cells.size() && !record.cells[i].empty();
    if (is_named ? i >= record.cells.size() : is_filled)
      fail(
          "has {} cells, which do not match the header's; a cell that holds the delimiter needs "
          "quotes",
          record.cells.size());
    if (is_filled && !header.keys[i].empty()) row.set(header.keys[i], record.cells[i]);
  }
  if (Json* weight = row.find("weight"))
    *weight = within("weight", [&] { return Json::parse(weight->as_string()); });
  if (row.find("query") == nullptr) fail("has no request");
  if (const Json* name = row.find("name")) {
    const Json* arguments = row.find("arguments");
    row.set("answers",
            Json::Array{Json::Object{{"name", *name},
                                     {"arguments", arguments != nullptr ? *arguments : Json()}}});
  } else if (const Json* arguments = row.find("arguments");
             arguments != nullptr && arguments->as_string() != "{}") {
    fail("has arguments, and no tool");
  } else if (header.has_answers() && row.find("answers") == nullptr) {
    row.set("answers", Json::Array());
  }
  return row;
}

// People leave quotes inside a cell unescaped, which is harmless until a cell runs over several
// lines.
void check_quotes(std::string_view text, char delimiter, const Records& records) {
  const auto has_lines = [](const std::string& cell) { return cell.find('\n') != cell.npos; };
  const auto long_one = std::ranges::find_if(records.all, [&](const Record& record) {
    return std::ranges::any_of(record.cells, has_lines);
  });
  if (!records.is_open && long_one == records.all.end()) return;
  if (const Records strict(text, delimiter, CSV_STRICT); strict.is_open)
    fail("line {}: a quote is out of place, or is never closed", strict.all.back().line);
}

bool is_blank(const Record& record) {
  return std::ranges::all_of(record.cells, [](const std::string& cell) { return cell.empty(); });
}

}  // namespace

bool read_table(std::string_view text, bool needs_answers, LineRemarks& remarks,
                const std::function<void(const Json& row, std::size_t line)>& add) {
  for (const bool with_answers : {true, needs_answers}) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      Records records(text, delimiter);
      std::erase_if(records.all, is_blank);
      const auto first =
          std::span(records.all)
              .first(std::min(records.all.size(), with_answers ? kMostTitleRows : 1));
      const auto headings = std::ranges::find_if(first, [&](const Record& record) {
        const Header header(record);
        return header.has("query") && (header.has_answers() || !with_answers);
      });
      if (headings == first.end()) continue;
      check_quotes(text, delimiter, records);

      const Header header(*headings);
      check_columns(header, *headings, remarks);
      for (const Record& record : records.all) {
        if (record.line < headings->line)
          remarks.add("is above the header, and is not read", record.line);
        if (record.line <= headings->line) continue;
        add(within(fmt::format("line {}", record.line),
                   [&] { return row_of(header, *headings, record); }),
            record.line);
      }
      return true;
    }
  }
  return false;
}

}  // namespace needle
