#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/archive.h"

namespace needle::fuzz {

using Seeds = std::vector<std::string>;

// run() may refuse its input with an Error. Any other exception is a fault, as is whatever the
// sanitizers or require() catch.
struct Target {
  std::string_view name;
  void (*run)(const Blob& input);
  Seeds (*seeds)();
};

extern const Target kHistory;
extern const Target kOptions, kClock;
extern const Target kResume, kSentences;
extern const Target kArchive, kPrefixCache;
extern const Target kPickle, kZip, kSafetensors, kSentencePiece, kSizes;
extern const Target kTools, kSchema, kPattern, kCases, kReplay, kStyles;
extern const Target kMcpMessage, kMcpConfig, kEventStream, kCommand;

// Aborts unless the promise is kept.
void require(bool kept, std::string_view promise, std::string_view subject = {});

// The contents of files in test/data.
Seeds read_data(std::initializer_list<std::string_view> paths);

// Reads a prompt and decodes, on both paths. `choice` picks the kernel set and the window.
void run_model(const Archive& archive, std::size_t choice);

void run_tokenizer(const Blob& blob);

}  // namespace needle::fuzz
