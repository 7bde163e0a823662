// All fuzz targets, in one program:
//
//   needle_fuzz --list
//   needle_fuzz --target=NAME --write-seeds=FOLDER
//   needle_fuzz --target=NAME [libFuzzer's options] [FOLDER or FILE]...
#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <random>

#include "fuzz/target.h"
#include "needle/formats/io/file.h"
#include "support/files.h"

namespace needle::fuzz {
namespace {

constexpr std::array kTargets{&kArchive,       &kSizes,       &kPickle,  &kZip,     &kSafetensors,
                              &kSentencePiece, &kTools,       &kSchema,  &kPattern, &kHistory,
                              &kCases,         &kPrefixCache, &kReplay,  &kStyles,  &kMcpMessage,
                              &kMcpConfig,     &kEventStream, &kCommand, &kOptions, &kResume,
                              &kClock,         &kSentences};

const Target* chosen = nullptr;

// libFuzzer leaves alone the arguments that start with two dashes.
std::optional<std::string_view> option(std::span<char*> arguments, std::string_view name) {
  for (const std::string_view argument : arguments)
    if (argument.starts_with(name)) return argument.substr(name.size());
  return std::nullopt;
}

void start(std::span<char*> arguments) {
  if (option(arguments, "--list")) {
    for (const Target* target : kTargets) fmt::print("{}\n", target->name);
    std::exit(0);
  }
  for (const Target* target : kTargets)
    if (option(arguments, "--target=") == target->name) chosen = target;
  if (chosen == nullptr) {
    fmt::print(stderr, "expected --target=NAME, with a name from --list\n");
    std::exit(2);
  }
  if (const auto folder = option(arguments, "--write-seeds=")) {
    std::size_t count = 0;
    for (const std::string& seed : chosen->seeds())
      std::ofstream(fmt::format("{}/seed-{}", *folder, count++), std::ios::binary) << seed;
    std::exit(0);
  }
}

}  // namespace

void require(bool kept, std::string_view promise, std::string_view subject) {
  if (kept) return;
  fmt::print(stderr, "ERROR: broken promise: {}\n{:.2000}\n", promise, subject);
  std::abort();
}

Seeds read_data(std::initializer_list<std::string_view> paths) {
  Seeds seeds;
  for (const std::string_view path : paths)
    seeds.emplace_back(text_of(map_file(test::project_path("test/data") / path).bytes));
  return seeds;
}

}  // namespace needle::fuzz

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter)
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

int LLVMFuzzerInitialize(int* count, char*** arguments) {
  needle::fuzz::start({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    needle::fuzz::chosen->run(needle::Blob::owning({data, data + size}));
  } catch (const needle::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}

// A model file is mostly weights, and is refused at once if its length changes. So most changes to
// a large input are made in place, and half of those near its start, where the headers are.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned seed) {
  constexpr std::size_t kWindow = 64;
  constexpr std::size_t kHead = 4096;
  std::minstd_rand random(seed);
  if (size <= kHead || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::size_t reach = random() % 2 == 0 ? size : kHead >> random() % 6;
  LLVMFuzzerMutate(data + std::min(random() % reach, size - kWindow), kWindow, kWindow);
  return size;
}
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
