// The parts of lib/chat that need no model.
#include <cmath>

#include "decode/sampler.h"
#include "decode/watchers.h"
#include "disk_cache.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle::chat {
namespace {

TEST_CASE("tokens are drawn in proportion") {
  struct Case {
    SamplingOptions options;
    std::vector<double> weights;
  };
  const float logits[] = {0, std::log(4.0F), -INFINITY, std::log(2.0F), std::log(3.0F)};
  const Case cases[] = {{{0, 0, 1, 7}, {0, 1, 0, 0, 0}},    {{1, 0, 1, 7}, {1, 4, 0, 2, 3}},
                        {{0.5, 0, 1, 7}, {1, 16, 0, 4, 9}}, {{1, 2, 1, 7}, {0, 4, 0, 0, 3}},
                        {{1, 0, 0.75, 7}, {0, 4, 0, 2, 3}}, {{1, 3, 0.75, 7}, {0, 4, 0, 0, 3}},
                        {{1e6, 9, 1, 7}, {1, 1, 0, 1, 1}},  {{1e-30, 0, 1, 7}, {0, 1, 0, 0, 0}}};
  constexpr int kDraws = 20'000;
  for (const auto& [options, weights] : cases) {
    CAPTURE(options.temperature, options.top_k, options.top_p);
    TokenSampler sampler(options);
    std::vector<double> counts(weights.size());
    for (int i = 0; i < kDraws; ++i) ++counts[sampler.draw(logits, 1)];
    double total = 0;
    for (const double weight : weights) total += weight;
    for (std::size_t id = 0; id < weights.size(); ++id) {
      const double p = weights[id] / total;
      CHECK(std::abs(counts[id] - kDraws * p) <= 4 * std::sqrt(kDraws * p * (1 - p)));
    }
  }
}

TEST_CASE("a stream passes on whole characters, as soon as it can") {
  std::vector<std::string> heard;
  TextStream stream([&](Part /*part*/, std::string_view text) { heard.emplace_back(text); });
  for (const char* bytes :
       {"a\xC3", "\xA9", "\xF0", "\x9F\x98", "\x80z", "\x80", "\xE6", "y", "\xC3"})
    stream.write(Part::prose, bytes);
  stream.flush();
  CHECK(heard == std::vector<std::string>{"a", "é", "😀z", "\uFFFD", "\uFFFDy", "\uFFFD"});
}

TEST_CASE("the disk cache keeps the entries that were used last") {
  const test::TemporaryFolder folder;
  const DiskCache cache(folder.path(), 25'000);
  const Bytes bytes(10'000, 1);
  const ByteSpan content[] = {bytes, bytes, bytes};
  for (const std::uint8_t key : Bytes{1, 2}) cache.store({key, 0}, {content, 1});
  for (const auto& file : std::filesystem::directory_iterator(folder.path()))
    std::filesystem::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  CHECK(cache.find({1, 0}));
  cache.store({3, 0}, {content, 1});
  CHECK_THROWS_WITH(cache.store({4, 0}, content), mentions("25000"));
  for (const std::uint8_t key : Bytes{1, 2, 3, 4})
    CHECK(cache.find({key, 0}).has_value() == (key % 2 == 1));
}

}  // namespace
}  // namespace needle::chat
