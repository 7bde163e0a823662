#pragma once

#include <string>

#include "needle/formats/json.h"
#include "needle/train/calibrate.h"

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

  void add(const train::Calibration& calibration);
  void add(std::span<const train::Attempt> attempts, const train::BuildCases& data, double least);
  Json json() const;
  std::string text() const;
};

}  // namespace needle::cli
