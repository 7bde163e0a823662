// Downloads from Hugging Face into the model store.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "needle/hub/model_store.h"

namespace needle::hub {

// How a download reports to its caller. By default each report is dropped.
struct DownloadEvents {
  using Message = std::function<void(const std::string&)>;

  std::function<void(double)> progress = [](double /*fraction*/) {};  // from 0 to 1
  Message detail = [](const std::string& /*text*/) {};  // each request, and each resumption
  Message status = [](const std::string& /*text*/) {};  // waiting, up to date, or finished
  Message warning = [](const std::string& /*text*/) {};
};

// Brings the store's copy of `file` up to date, and returns its path. The copy is only ever
// replaced by a whole file with the right checksum. If the hub is down, or HF_HUB_OFFLINE is set,
// the copy is used as it is.
std::filesystem::path download(const HubFile& file, const DownloadEvents& events = {});

}  // namespace needle::hub
