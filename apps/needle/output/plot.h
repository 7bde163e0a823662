// Draws charts, one below the other, as an SVG file.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace needle::cli {

class Plot {
 public:
  // Its value sets the length of a bar or the shade of a cell, and its text is written there.
  struct Datum {
    double value;
    std::string text;
  };

  struct Bar {
    std::string label;
    Datum datum;
  };

  struct Grid {
    std::string rows_title;
    std::string columns_title;
    std::vector<std::string> rows;
    std::vector<std::string> columns;
    std::vector<std::optional<Datum>> cells;  // [rows, columns]
  };

  struct Point {
    double x;
    double y;
    std::string label;
  };

  // Its points are joined in order.
  struct Series {
    std::string name;
    std::vector<Point> points;
  };

  void add_bars(const std::string& title, const std::vector<Bar>& bars);
  void add_grid(const std::string& title, const Grid& grid);
  // Both axes start at 0.
  void add_curves(const std::string& title, const std::string& x_title,
                  const std::vector<Series>& all);

  // The file appears whole or not at all.
  void save(const std::string& path) const;

 private:
  void add_title(const std::string& title);
  // `y` is the middle of the line.
  void add_text(double x, double y, const std::string& text, std::string_view attributes = "");
  void add_box(double x, double y, double width, double height, std::string_view fill);

  std::string shapes_;
  double width_ = 760;
  double top_ = 8;  // of the next chart
};

}  // namespace needle::cli
