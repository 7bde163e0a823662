#include <algorithm>

#include "commands/build.h"
#include "needle/export/unquantized.h"
#include "needle/kernels/dispatch.h"
#include "needle/model/tensor_reader.h"
#include "needle/train/calibrate.h"
#include "output/console.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

constexpr std::size_t kLeastRequests = 2;
constexpr std::size_t kMostHeldOut = 100;
constexpr std::size_t kMostAnswerTokens = 96;

struct Score {
  double kl;
  std::size_t correct;

  Json json() const { return Json::Object{{"kl", kl}, {"correct", correct}}; }
};

// A request that has no answer of its own is right if it gets the unquantised model's.
Score score_against(const Archive& exact, const Archive& archive, std::span<const EvalCase> cases,
                    const EvalOptions& options, std::size_t threads) {
  Engine reference(exact, {.pass = {threads}});
  Engine engine(archive, {.pass = {threads}});
  const Evaluation found = evaluate(engine, &reference, cases, options);
  Score score{found.kl.value_or(0), 0};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Outcome& outcome = found.outcomes[i];
    score.correct +=
        (cases[i].has_answers ? outcome.is_correct : outcome.is_same_as(found.against[i])) ? 1 : 0;
  }
  return score;
}

void warn_if_trained_for_its_widths(const Source& source, Build& build) {
  const std::optional<Adapter>& adapter = source.adapter();
  std::string trained = adapter ? adapter->trained_bits : source.checkpoint().config.weight_bits;
  if (adapter && trained.empty() && source.checkpoint().generation() == 3) trained = "4";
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

void calibrate_build(const Source& source, const BuildCases& data, std::size_t threads,
                     BuildReport& report) {
  Build& build = report.build;
  if (data.cases.size() < kLeastRequests)
    fail("{}: has one request; expected at least {}, and a hundred or more to gain much", data.name,
         kLeastRequests);
  warn_if_trained_for_its_widths(source, build);
  std::vector<EvalCase> cases;
  for (const std::size_t i : train::shuffled(data.cases.size(), 0, 0))
    cases.push_back(data.cases[i]);
  const auto held_out =
      std::span(cases).first(std::clamp<std::size_t>(cases.size() / 10, 1, kMostHeldOut));
  EvalOptions options = data.options;
  options.decoding.max_new_tokens = kMostAnswerTokens;

  ProgressBar bar("Calibrating");
  bar.show(0);
  // At 4 bits the answers are nearly the checkpoint's, and come many times faster.
  const train::Dataset recorded = within(data.name, [&] {
    Engine engine(build_archive(source, {.bits = BitsMap::parse("4"),
                                         .kv_window = build.archive.geometry().kv_window,
                                         .threads = threads})
                      .archive,
                  {.pass = {threads}});
    return train::record_answers(engine, std::span(cases).subspan(held_out.size()), options,
                                 train::kMostCalibrationTokens);
  });
  for (const std::string& warning : recorded.warnings)
    build.warnings.push_back(data.name + ": " + warning);
  if (recorded.examples.empty()) fail("{}: no request fits the model's context", data.name);

  const Archive exact = unquantized_archive(source);
  const Archive calibrated = train::calibrate(exact, build.archive, recorded, threads,
                                              [&](double done) { bar.show(done); });
  const Score before = score_against(exact, build.archive, held_out, options, threads);
  const Score after = score_against(exact, calibrated, held_out, options, threads);
  const bool is_better = after.kl < before.kl;
  if (is_better) {
    build.archive = calibrated;
    measure_distortions(exact, build);
  }

  Table table("lrrl");
  table.add({"rounding", "mean KL", fmt::format("correct of {}", held_out.size())});
  table.add({"nearest", fmt::format("{:.6f}", before.kl), std::to_string(before.correct),
             is_better ? "" : "kept"});
  table.add({"calibrated", fmt::format("{:.6f}", after.kl), std::to_string(after.correct),
             is_better ? "kept" : ""});
  report.more_text += fmt::format("\nCalibrated on {} requests, and scored on others:\n{}",
                                  recorded.cases.size(), table.text());
  report.more_json.push_back(
      {"calibration", Json::Object{{"requests", recorded.cases.size()},
                                   {"held_out", held_out.size()},
                                   {"nearest", before.json()},
                                   {"calibrated", after.json()},
                                   {"kept", is_better ? "calibrated" : "nearest"}}});
}

}  // namespace needle::cli
