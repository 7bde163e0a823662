// What `needle inspect` says of each kind of file.
#pragma once

#include <string>

#include "needle/export/adapter.h"
#include "needle/export/checkpoint.h"
#include "needle/formats/archive.h"
#include "needle/formats/json.h"
#include "output/tables.h"

namespace needle::cli {

struct Inspection {
  std::string title;    // "a generation 3 archive"
  std::string summary;  // lines
  Json json;            // all but "tensors"

  std::string directory;  // lines
  Json::Array tensors;
};

Inspection inspect_archive(const Archive& archive);
Inspection inspect_checkpoint(const Checkpoint& checkpoint);
Inspection inspect_adapter(const Adapter& adapter);

// What differs between two archives.
Inspection compare_archives(const Archive& archive, const Archive& against);

// "f16", or "cq2/128" for 2 bits in groups of 128.
std::string type_of(const Tensor& tensor);

// The rows for tools, settings and origin, which adapters have too. Returns those keys.
Json::Object describe_trailer(const Trailer& trailer, Table& facts);

// The rows that archives and checkpoints have in common. Returns the heads' names.
Json describe_model(const Geometry& geometry, std::span<const Head> heads, Table& facts);

}  // namespace needle::cli
