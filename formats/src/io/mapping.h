#pragma once

#include <string>

#include "needle/formats/io/system.h"

namespace needle::io {

// Maps a regular file that is not empty, so that expect_unchanged() can check it later. `name` is
// for messages.
Blob map_whole(File file, std::string name);

}  // namespace needle::io
