// Downloads from Hugging Face into the model store.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "needle/formats/error.h"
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

// The hub has no such file; or, offline, no cache has.
class NoSuchFile : public Error {
 public:
  using Error::Error;
};

// Brings the store's copy of `file` up to date, and returns its path. The copy is only ever
// replaced by a whole file with the right checksum, and is then kept as PATH.previous, with a
// warning. Hugging Face's own cache is used if it has the file. If the hub is down, or
// HF_HUB_OFFLINE is set, either copy is used as it is.
std::filesystem::path download(const HubFile& file, const DownloadEvents& events = {});

// The one .cact file of a repository, whose `path` is not read. None, or several, are an Error.
HubFile only_archive(HubFile repository, const DownloadEvents& events = {});

// In hexadecimal.
std::string sha256_of(const std::filesystem::path& path);

}  // namespace needle::hub
