#include "network/pack.h"

#include <algorithm>

#include "needle/formats/geometry.h"

namespace needle::train {
namespace {

// A pack's activations are kept for the backward pass, about 0.8 MB a token at the published size.
constexpr Index kUsualPackTokens = 448;

void append_run(Pack& pack, const Example* example, Index count) {
  pack.runs.push_back({example, pack.size(), count});
  pack.run_of.insert(pack.run_of.end(), count, std::ssize(pack.runs) - 1);
}

}  // namespace

void convolve(const Pack& pack, Index token, const Matrix& taps, Index dilation, const Matrix& own,
              const Matrix* prefix, float* out) {
  const float* rows[Geometry::kMaxTaps];
  const Index count = std::min(taps.rows(), pack.position(token) / dilation + 1);
  for (Index j = 0; j < count; ++j) rows[j] = pack.earlier(token, j * dilation, own, prefix);
  vector_kernels().convolve(taps.data(), taps.cols(), rows, count, out, taps.cols());
}

std::vector<Family> pack_examples(std::span<const Example* const> examples) {
  std::vector<Family> families;
  for (const Example* example : examples) {
    const auto prefix = std::span(example->tokens).first(example->prefix_length);
    auto family = std::ranges::find_if(families, [&](const Family& each) {
      return std::ranges::equal(each.prefix.so_far(each.prefix.size() - 1), prefix);
    });
    if (family == families.end()) {
      family = families.emplace(family);
      append_run(family->prefix, example, std::ssize(prefix));
    }
    const Index count = std::ssize(example->tokens) - std::ssize(prefix) - 1;
    std::vector<Pack>& rests = family->rests;
    if (rests.empty() || rests.back().size() + count > kUsualPackTokens)
      rests.push_back({std::ssize(prefix)});
    append_run(rests.back(), example, count);
  }
  return families;
}

}  // namespace needle::train
