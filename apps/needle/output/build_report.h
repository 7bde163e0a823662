#pragma once

#include <string>

#include "needle/export/build.h"
#include "needle/formats/json.h"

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

  Json json() const;
  std::string text() const;
};

}  // namespace needle::cli
