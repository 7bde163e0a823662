// A trained model, as upstream's trainer saves it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "needle/export/config.h"
#include "needle/formats/checkpoint/tensor_file.h"
#include "needle/formats/layout.h"

namespace needle {

// Every tensor that the config implies is there, in floating point and with the right shape.
// Opening reads no weights, so one may still be NaN.
struct Checkpoint {
  std::string name;  // for messages
  TensorFile file;
  Config config;
  std::vector<Head> heads;  // in code order
  std::vector<std::string> warnings;

  // Maps the file. Errors start with its name.
  static Checkpoint open(const std::filesystem::path& path);
  static Checkpoint parse(const std::string& name, const Blob& content);
  static Checkpoint from_file(const std::string& name, TensorFile file);

  std::size_t generation() const { return config.geometry.generation; }
};

}  // namespace needle
