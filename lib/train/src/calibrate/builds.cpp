#include <algorithm>

#include "needle/export/build.h"
#include "needle/kernels/dispatch.h"
#include "needle/model/tensor_reader.h"
#include "needle/train/calibrate.h"

namespace needle::train {
namespace {

constexpr std::size_t kLeastRequests = 2;
constexpr std::size_t kMostHeldOut = 100;
constexpr std::size_t kMostAnswerTokens = 96;

// Ternary is left out, as it takes the room of 2 bits.
constexpr const char* kWidths[] = {
    "4", "default=3,embedding=4,mhc=4", "3", "default=2,embedding=4,mhc=4", "default=2,embedding=3",
    "2", "default=1,embedding=4,mhc=4", "1"};
constexpr std::size_t kLeastLayers = 2;

// A request that has no answer of its own is right if it gets the unquantised model's.
Calibration::Score score_against(const Archive& exact, const Archive& archive,
                                 std::span<const EvalCase> cases, const EvalOptions& options,
                                 std::size_t threads) {
  Engine reference(exact, {.pass = {threads}});
  Engine engine(archive, {.pass = {threads}});
  const Rival rival{reference, options};
  const Evaluation found = evaluate(engine, &rival, cases, options);
  Calibration::Score score{found.kl.value_or(0), 0};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Outcome& outcome = found.outcomes[i];
    score.correct +=
        (cases[i].has_answers ? outcome.is_correct : outcome.is_same_as(found.against[i])) ? 1 : 0;
  }
  return score;
}

void warn_if_trained_for_its_widths(const Source& source, Build& build) {
  const std::optional<Adapter>& adapter = source.adapter();
  std::string trained = adapter ? adapter->trained_bits : source.config().weight_bits;
  if (adapter && trained.empty() && source.config().geometry.generation == 3) trained = "4";
  if (trained.empty() || BitsMap::parse(trained).width_of(build.archive.tensor(Role::q_proj)) !=
                             build.archive.tensor(Role::q_proj).bits)
    return;
  build.warnings.push_back(
      fmt::format("the {} was trained for {} bits, so its rounded weights are the trained ones, "
                  "and calibrating towards the float weights may hurt",
                  adapter ? "adapter" : "checkpoint", trained));
}

void measure_distortions(const Archive& exact, Build& build) {
  for (std::size_t i = 0; i < build.distortions.size(); ++i) {
    const Tensor& tensor = build.archive.tensors()[i];
    if (tensor.dtype != Dtype::cq) continue;
    const std::vector<float> rounded =
        model::TensorReader(build.archive, tensor, *kernels::usable_kernels().front()).read_all();
    const std::span<const float> wanted = exact.tensors()[i].values<float>();
    build.distortions[i].noise = 0;
    for (std::size_t k = 0; k < wanted.size(); ++k)
      build.distortions[i].noise += (wanted[k] - rounded[k]) * (wanted[k] - rounded[k]);
  }
}

}  // namespace

Calibration calibrate_build(const Source& source, const BuildCases& data, std::size_t threads,
                            Build& build, const std::function<void(double fraction)>& progress) {
  if (data.cases.size() < kLeastRequests)
    fail("{}: has one request; expected at least {}, and a hundred or more to gain much", data.name,
         kLeastRequests);
  if (!source.checkpoint())
    fail("{}: is an archive; calibrating needs the checkpoint that it was built from",
         source.name());
  warn_if_trained_for_its_widths(source, build);
  std::vector<EvalCase> cases;
  for (const std::size_t i : shuffled(data.cases.size(), 0, 0)) cases.push_back(data.cases[i]);
  const auto held_out =
      std::span(cases).first(std::clamp<std::size_t>(cases.size() / 10, 1, kMostHeldOut));
  EvalOptions options = data.options;
  options.decoding.max_new_tokens = kMostAnswerTokens;

  progress(0);
  // At 4 bits the answers are nearly the checkpoint's, and come many times faster.
  const Dataset recorded = within(data.name, [&] {
    Engine engine(build_archive(source, {.bits = BitsMap::parse("4"),
                                         .kv_window = build.archive.geometry().kv_window,
                                         .threads = threads,
                                         .is_bare = true})
                      .archive,
                  {.pass = {threads}});
    return record_answers(engine, std::span(cases).subspan(held_out.size()), options,
                          kMostCalibrationTokens);
  });
  for (const std::string& warning : recorded.warnings)
    build.warnings.push_back(data.name + ": " + warning);
  if (recorded.examples.empty()) fail("{}: no request fits the model's context", data.name);

  const Archive exact = unquantized_archive(source);
  const Archive calibrated = calibrate(exact, build.archive, recorded, threads, progress);
  const Calibration result{recorded.lines, held_out.size(),
                           score_against(exact, build.archive, held_out, options, threads),
                           score_against(exact, calibrated, held_out, options, threads)};
  if (result.is_kept()) {
    build.archive = calibrated;
    measure_distortions(exact, build);
  }
  return result;
}

void fit(const Source& source, bool may_drop_layers, const BuildCases& data, double least,
         std::size_t threads,
         const std::function<Archive(const Source& source, const BitsMap& bits)>& build,
         const std::function<void(const Attempt& attempt)>& on_attempt) {
  std::optional<Attempt> best;
  const auto reaches = [&](const BitsMap& bits, std::size_t layers) {
    Source cut = source;
    if (layers < cut.geometry().layers) cut.keep_layers(layers);
    const Archive archive = build(cut, bits);
    Engine engine(archive, {.pass = {threads}});
    Attempt attempt{bits.text(), layers, archive.bytes().size()};
    const Score score(data.cases, within(data.name, [&] {
                        return evaluate(engine, nullptr, data.cases, data.options).outcomes;
                      }));
    attempt.correct = score.correct;
    attempt.accuracy = score.accuracy();
    attempt.is_best = !best || (best->accuracy < least
                                    ? attempt.accuracy > best->accuracy
                                    : attempt.accuracy >= least && attempt.bytes < best->bytes);
    if (attempt.is_best) best = attempt;
    on_attempt(attempt);
    return attempt.accuracy >= least;
  };

  for (const char* widths : kWidths) {
    const BitsMap bits = BitsMap::parse(widths);
    std::size_t enough = source.geometry().layers;
    if (!reaches(bits, enough) || !may_drop_layers || source.geometry().generation != 3 ||
        source.is_tuned())
      continue;
    // Fewer layers are taken never to be more accurate, so the least depth is found by halving.
    for (std::size_t too_few = kLeastLayers - 1; too_few + 1 < enough;) {
      const std::size_t middle = (too_few + enough) / 2;
      (reaches(bits, middle) ? enough : too_few) = middle;
    }
  }
}

}  // namespace needle::train
