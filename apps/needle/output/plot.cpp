#include "output/plot.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/io/file.h"
#include "output/console.h"

namespace needle::cli {
namespace {

constexpr double kMargin = 16;
constexpr double kLine = 22;        // the height of a bar, a cell or a line of text
constexpr double kLetter = 7;       // about the width of one
constexpr double kPlotWidth = 460;  // of the longest bar, and of the area that curves cross
constexpr std::string_view kEnd = R"(text-anchor="end")";
constexpr std::string_view kMiddle = R"(text-anchor="middle")";

// Okabe and Ito's, which readers who are colour-blind can tell apart too.
constexpr std::string_view kColours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                         "#e69f00", "#56b4e9", "#000000", "#999999"};

std::string escaped(const std::string& text) {
  std::string out;
  for (const char c : printable(text))
    out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return out;
}

double width_of(const std::string& text) {
  return kLetter * static_cast<double>(printable(text).size());
}

double widest(const std::vector<std::string>& texts) {
  double width = 0;
  for (const std::string& text : texts) width = std::max(width, width_of(text));
  return width;
}

// From nearly white to the first colour.
std::string shade(double share) {
  const auto mix = [share](int light, int dark) {
    return std::lround(light + share * (dark - light));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", mix(0xe8, 0x00), mix(0xf1, 0x72), mix(0xf8, 0xb2));
}

// Ticks from 0, at 1, 2 or 5 times a power of ten.
struct Axis {
  Axis(double largest, double least_step) {
    const double rough = std::max({largest / 6, least_step, 1e-12});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    ticks = std::max(1, static_cast<int>(std::ceil(largest / step)));
  }

  double share_of(double value) const { return value / (step * ticks); }

  double step;
  int ticks;
};

}  // namespace

void Plot::add_text(double x, double y, const std::string& text, std::string_view attributes) {
  shapes_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)"
                         "\n",
                         x, y + 4, attributes, escaped(text));
}

void Plot::add_box(double x, double y, double width, double height, std::string_view fill) {
  shapes_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)"
                         "\n",
                         x, y, width, height, fill);
  width_ = std::max(width_, x + width + kMargin);
}

void Plot::add_title(const std::string& title) {
  add_text(kMargin, top_ + kLine, title, R"(font-size="15" font-weight="bold")");
  top_ += 2 * kLine;
}

void Plot::add_bars(const std::string& title, const std::vector<Bar>& bars) {
  add_title(title);
  double left = 0;
  double largest = 0;
  for (const auto& [label, datum] : bars) {
    left = std::max(left, 2 * kMargin + width_of(label));
    largest = std::max(largest, datum.value);
  }
  for (const auto& [label, datum] : bars) {
    const double length = std::max(1.0, kPlotWidth * datum.value / largest);
    add_text(left - 8, top_ + kLine / 2, label, kEnd);
    add_box(left, top_ + 3, length, kLine - 6, kColours[0]);
    add_text(left + length + 8, top_ + kLine / 2, datum.text);
    width_ = std::max(width_, left + length + 8 + width_of(datum.text));
    top_ += kLine;
  }
}

void Plot::add_grid(const std::string& title, const Grid& grid) {
  add_title(title);
  double largest = 0;
  double cell_width = 30;
  for (const std::optional<Datum>& cell : grid.cells) {
    if (!cell) continue;
    largest = std::max(largest, cell->value);
    cell_width = std::max(cell_width, width_of(cell->text) + 10);
  }
  const double left = 2 * kMargin + std::max(widest(grid.rows), width_of(grid.rows_title));
  const auto column_at = [&](std::size_t column) {
    return left + cell_width * static_cast<double>(column);
  };

  add_text(left, top_, grid.columns_title, R"(font-style="italic")");
  const bool is_upright = widest(grid.columns) > cell_width;
  top_ += kLine + (is_upright ? widest(grid.columns) - kLetter : 0);
  add_text(left - 8, top_, grid.rows_title, R"(text-anchor="end" font-style="italic")");
  for (std::size_t column = 0; column < grid.columns.size(); ++column) {
    const double x = column_at(column) + cell_width / 2;
    add_text(x, top_, grid.columns[column],
             is_upright ? fmt::format(R"x(transform="rotate(-90 {:.1f} {:.1f})")x", x, top_)
                        : std::string(kMiddle));
  }
  top_ += kLine / 2;

  auto cell = grid.cells.begin();
  for (const std::string& row : grid.rows) {
    add_text(left - 8, top_ + kLine / 2, row, kEnd);
    for (std::size_t column = 0; column < grid.columns.size(); ++column) {
      const std::optional<Datum>& datum = *cell++;
      const double share = datum && largest > 0 ? datum->value / largest : 0;
      add_box(column_at(column), top_, cell_width - 1, kLine - 1, datum ? shade(share) : "#f7f7f7");
      if (datum)
        add_text(column_at(column) + cell_width / 2, top_ + kLine / 2, datum->text,
                 share > 0.6 ? R"(text-anchor="middle" fill="white")" : kMiddle);
    }
    top_ += kLine;
  }
}

void Plot::add_curves(const std::string& title, const std::string& x_title,
                      const std::vector<Series>& all) {
  constexpr double kHeight = 240;
  constexpr double kLeft = 64;
  add_title(title);
  Point largest{};
  bool has_whole_xs = true;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      largest = {std::max(largest.x, point.x), std::max(largest.y, point.y)};
      has_whole_xs = has_whole_xs && point.x == std::floor(point.x);
    }
  }
  const Axis across(largest.x, has_whole_xs ? 1 : 0);
  const Axis up(largest.y, 0);
  const auto x_of = [&](double x) { return kLeft + kPlotWidth * across.share_of(x); };
  const auto y_of = [&](double y) { return top_ + kHeight * (1 - up.share_of(y)); };
  for (int tick = 0; tick <= up.ticks; ++tick) {
    add_box(kLeft, y_of(tick * up.step), kPlotWidth, 1, tick == 0 ? "#555" : "#e4e4e4");
    add_text(kLeft - 8, y_of(tick * up.step), fmt::format("{:.6g}", tick * up.step), kEnd);
  }
  for (int tick = 0; tick <= across.ticks; ++tick)
    add_text(x_of(tick * across.step), y_of(0) + 14, fmt::format("{:.6g}", tick * across.step),
             kMiddle);
  add_text(kLeft + kPlotWidth / 2, y_of(0) + 34, x_title,
           R"(text-anchor="middle" font-style="italic")");

  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string_view colour = kColours[i % std::size(kColours)];
    std::string places;
    for (const auto& [x, y, label] : all[i].points) {
      places += fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(y));
      add_box(x_of(x) - 3, y_of(y) - 3, 6, 6, colour);
      if (!label.empty())
        add_text(x_of(x), y_of(y) - 11, label,
                 fmt::format(R"({} font-size="10" fill="{}")", kMiddle, colour));
    }
    shapes_ += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.5"/>)"
                           "\n",
                           places, colour);
    const double key_y = top_ + kLine * static_cast<double>(i);
    add_box(kLeft + kPlotWidth + 16, key_y - 5, 10, 10, colour);
    add_text(kLeft + kPlotWidth + 32, key_y, all[i].name);
  }
  top_ += kHeight + 2 * kLine;
}

void Plot::save(const std::string& path) const {
  write_file(
      path,
      bytes_of(fmt::format(
          R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" )"
          R"(font-family="sans-serif" font-size="12" fill="#222">)"
          "\n"
          R"(<rect width="100%" height="100%" fill="white"/>)"
          "\n{2}</svg>\n",
          width_, top_ + kMargin, shapes_)));
}

}  // namespace needle::cli
