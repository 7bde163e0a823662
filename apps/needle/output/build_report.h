#pragma once

#include <string>

#include "needle/formats/json.h"
#include "needle/train/calibrate.h"
#include "output/plot.h"

namespace needle::cli {

struct BuildReport {
  Build build;
  std::string out;
  bool dry_run = false;
  std::size_t input_bytes = 0;
  std::string tokenizer;
  // What --calibrate and --fit add.
  Json::Object more_json;
  std::string more_text;
  std::vector<train::Attempt> attempts;

  void add(const train::Calibration& calibration);
  void add(std::span<const train::Attempt> tried, const train::BuildCases& data, double least);
  Json json() const;
  std::string text() const;
  Plot plot() const;
};

}  // namespace needle::cli
