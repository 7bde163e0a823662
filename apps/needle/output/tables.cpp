#include "output/tables.h"

#include <algorithm>

#include "output/console.h"

namespace needle::cli {

void Table::add(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back(alignment_.size());
  std::transform(cells.begin(), cells.end(), row.begin(), printable);
}

std::string Table::text() const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());

  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text.append("  ").append(alignment_[i] == 'l' ? row[i] + padding : padding + row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; amount >= 999.95 && unit < 3; ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}B", amount, "kMGT"[unit]);
}

std::string format_count(std::size_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", format_count(count / 1000), count % 1000);
}

std::string format_list(const std::vector<std::string>& items) {
  std::string text = items.empty() ? "none" : items[0];
  for (std::size_t i = 1; i < items.size(); ++i) text += ", " + items[i];
  return text;
}

Table breakdown_table(const Breakdown& breakdown, bool with_errors) {
  Table table("lrrrrrr");
  table.add({"kind", "tensors", "weights", "bits", "size", "share", with_errors ? "error" : ""});
  const auto add = [&](const Share& share, const std::string& bits) {
    const double part =
        static_cast<double>(share.bytes) / static_cast<double>(breakdown.total.bytes);
    table.add({share.kind, format_count(share.tensors), format_count(share.weights), bits,
               format_bytes(share.bytes), fmt::format("{:.1f}%", 100 * part),
               with_errors ? fmt::format("{:.1f}%", 100 * relative_error(share.distortion)) : ""});
  };
  for (const Share& share : breakdown.kinds) {
    std::vector<std::string> widths;
    for (const double bits : share.bits) widths.push_back(fmt::format("{}", bits));
    add(share, format_list(widths));
  }
  add(breakdown.total, fmt::format("{:.2f}", breakdown.total.bits_per_weight()));
  return table;
}

}  // namespace needle::cli
