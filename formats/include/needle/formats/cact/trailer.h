// What needle stores after an archive's last tensor, where other readers never look.
// docs/format.md has the layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"
#include "needle/formats/digest.h"
#include "needle/formats/json.h"

namespace needle {

// How tools are written in a prompt. The numbers are those in the trailer.
enum class ToolStyle : std::uint32_t { verbatim = 0, vendor = 1, tidy = 2 };

std::string_view to_string(ToolStyle style);
ToolStyle tool_style_named(std::string_view name);  // an Error for any other name

// How a model must be run, and where it came from. An adapter carries one too.
struct Trailer {
  // The most JSON that the settings and the origin come to.
  static constexpr std::size_t kMaxRecordBytes = std::size_t{1} << 20;

  std::optional<std::string> tools;   // a JSON array, never an empty one
  ToolStyle style = ToolStyle::tidy;  // in which those are shown
  Json settings = Json::Object();     // defaults for options, by their names in the C interface
  Json origin = Json::Object();

  // Takes whatever `later` has, in place of its own.
  void update(const Trailer& later);

  // For a model that is being tuned: its score and its floor of confidence no longer hold.
  void forget_scores();
};

// The trailer that follows `body`, which is the rest of the archive. It ends with a digest of both.
Bytes make_trailer(ByteSpan body, const Trailer& trailer);

struct StoredTrailer {
  Trailer content;
  std::uint32_t version;
  std::optional<Digest> digest;  // of the file before it, and not yet checked
};

// `bytes` is everything after the last tensor.
StoredTrailer read_trailer(ByteSpan bytes);

}  // namespace needle
