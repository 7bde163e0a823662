#pragma once

#include <string>

#include <sys/stat.h>

#include "io/descriptor.h"
#include "needle/formats/bytes.h"

namespace needle::io {

// Maps a regular file that is not empty, so that expect_unchanged() can check it later. `status` is
// the file's, and `name` is for messages.
Blob map_descriptor(Descriptor file, const struct stat& status, std::string name);

}  // namespace needle::io
