#pragma once

#include <filesystem>

#include "hub/client.h"

namespace needle::cli::hub {

// Brings the store's copy of `file` up to date, and returns its path. The copy is only ever
// replaced by a whole file with the right checksum.
std::filesystem::path download(const Client& client, const HubFile& file);

}  // namespace needle::cli::hub
