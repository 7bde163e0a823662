#include "output/build_report.h"

#include <algorithm>

#include "output/console.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

// An engram's matrices are at the layer of its site.
Plot::Grid errors_by_layer(const Build& build) {
  const Geometry& geometry = build.archive.geometry();
  Plot::Grid grid{.columns_title = "layer"};
  for (std::size_t layer = 0; layer < geometry.layers; ++layer)
    grid.columns.push_back(std::to_string(layer));
  for (std::size_t i = 0; i < build.distortions.size(); ++i) {
    const Tensor& tensor = build.archive.tensors()[i];
    const bool is_site = tensor.scope == TensorSpec::Scope::site;
    if (tensor.dtype != Dtype::cq || !(is_site || tensor.scope == TensorSpec::Scope::layer))
      continue;
    const auto row =
        static_cast<std::size_t>(std::ranges::find(grid.rows, kind_of(tensor)) - grid.rows.begin());
    if (row == grid.rows.size()) grid.rows.push_back(kind_of(tensor));
    grid.cells.resize(grid.rows.size() * geometry.layers);
    const double error = 100 * relative_error(build.distortions[i]);
    grid.cells[row * geometry.layers + (is_site ? geometry.sites[tensor.index] : tensor.index)] =
        Plot::Datum{error, fmt::format("{:.1f}", error)};
  }
  return grid;
}

// A curve for each mixture of widths, through the depths that were tried.
std::vector<Plot::Series> accuracy_by_size(const std::vector<train::Attempt>& attempts) {
  std::vector<Plot::Series> all;
  for (const train::Attempt& each : attempts) {
    const std::string name = each.bits.size() == 1 ? each.bits + "-bit" : each.bits;
    if (all.empty() || all.back().name != name) all.push_back({name});
    all.back().points.push_back(
        {static_cast<double>(each.bytes) / 1e6, 100 * each.accuracy,
         each.layers < attempts.front().layers ? std::to_string(each.layers) : ""});
    std::ranges::sort(all.back().points, {}, &Plot::Point::x);
  }
  return all;
}

}  // namespace

Plot BuildReport::plot() const {
  std::vector<Plot::Bar> bars;
  for (const Share& share : break_down(build.archive).kinds)
    bars.push_back({share.kind,
                    {static_cast<double>(share.bytes),
                     fmt::format("{}, {:.1f} bits a weight", format_bytes(share.bytes),
                                 share.bits_per_weight())}});
  Plot plot;
  plot.add_bars("Bytes by kind of tensor", bars);
  plot.add_grid("Relative error, in percent", errors_by_layer(build));
  if (!attempts.empty())
    plot.add_curves("Percent correct against size, by widths. A number is the layers kept", "MB",
                    accuracy_by_size(attempts));
  return plot;
}

Json BuildReport::json() const {
  const Archive& archive = build.archive;
  Json::Array tensors;
  for (std::size_t i = 0; i < archive.tensors().size(); ++i) {
    const Tensor& tensor = archive.tensors()[i];
    if (tensor.dtype == Dtype::raw) continue;
    const auto error = static_cast<float>(relative_error(build.distortions[i]));
    tensors.emplace_back(Json::Object{
        {"name", tensor.name()}, {"bits", nominal_bits(tensor)}, {"relative_error", error}});
  }
  const Share total = break_down(archive).total;
  Json::Object report{{"path", out},
                      {"bytes", archive.bytes().size()},
                      {"generation", archive.geometry().generation},
                      {"checkpoint_bytes", input_bytes},
                      {"weights", total.weights},
                      {"bits_per_weight", static_cast<float>(total.bits_per_weight())},
                      {"tokenizer", tokenizer},
                      {"dry_run", dry_run},
                      {"warnings", build.warnings},
                      {"notes", build.notes},
                      {"tensors", std::move(tensors)}};
  report.insert(report.end(), more_json.begin(), more_json.end());
  return report;
}

std::string BuildReport::text() const {
  const Breakdown breakdown = break_down(build.archive, build.distortions);
  const Geometry& geometry = build.archive.geometry();
  const std::size_t bytes = build.archive.bytes().size();
  const std::size_t as_f16 = 2 * breakdown.total.weights;
  Table facts("ll");
  facts.add({"model", fmt::format("generation {}, {} layers, {} wide", geometry.generation,
                                  geometry.layers, geometry.d)});
  facts.add({"bits",
             fmt::format("{} ({})", build.bits.empty() ? "mixed" : build.bits, build.bits_origin)});
  facts.add({"size", fmt::format("{:.1f}% of {} as f16, {:.2f} bits per weight",
                                 100 * static_cast<double>(bytes) / static_cast<double>(as_f16),
                                 format_bytes(as_f16), breakdown.total.bits_per_weight())});
  for (const std::string& note : build.notes) facts.add({"note", note});
  return fmt::format("{} {}: {} ({} bytes)\n{}\n{}{}", dry_run ? "Would write" : "Wrote",
                     printable(out), format_bytes(bytes), bytes, facts.text(),
                     breakdown_table(breakdown, true).text(), more_text);
}

void BuildReport::add(const train::Calibration& calibration) {
  const char* kept = calibration.is_kept() ? "calibrated" : "nearest";
  Json summary =
      Json::Object{{"requests", calibration.requests}, {"held_out", calibration.held_out}};
  Table table("lrrl");
  table.add({"rounding", "mean KL", fmt::format("correct of {}", calibration.held_out)});
  for (const auto& [name, score] : {std::pair(std::string("nearest"), calibration.nearest),
                                    {"calibrated", calibration.calibrated}}) {
    table.add({name, fmt::format("{:.6f}", score.kl), std::to_string(score.correct),
               name == kept ? "kept" : ""});
    summary.set(name, Json::Object{{"kl", score.kl}, {"correct", score.correct}});
  }
  summary.set("kept", kept);
  more_text += fmt::format("\nCalibrated on {} requests, and scored on others:\n{}",
                           calibration.requests, table.text());
  more_json.push_back({"calibration", std::move(summary)});
}

void BuildReport::add(std::span<const train::Attempt> tried, const train::BuildCases& data,
                      double least) {
  attempts.assign(tried.begin(), tried.end());
  Table table("lrrrr");
  table.add({"bits", "layers", "size", fmt::format("correct of {}", rows_of(data.cases).size()),
             "accuracy"});
  Json::Array rows;
  double accuracy = 0;
  for (const train::Attempt& each : attempts) {
    table.add({each.bits, std::to_string(each.layers), format_bytes(each.bytes),
               std::to_string(each.correct), fmt::format("{:.1f}%", 100 * each.accuracy)});
    rows.emplace_back(Json::Object{{"bits", each.bits},
                                   {"layers", each.layers},
                                   {"bytes", each.bytes},
                                   {"correct", each.correct},
                                   {"accuracy", each.accuracy}});
    if (each.is_best) accuracy = each.accuracy;
  }
  build.bits_origin = "from --fit";
  more_text += fmt::format("\nTried on {}:\n{}", data.name, table.text());
  more_json.push_back({"fit", Json::Object{{"min", least},
                                           {"reached", accuracy >= least},
                                           {"bits", build.bits},
                                           {"layers", build.archive.geometry().layers},
                                           {"accuracy", accuracy},
                                           {"tried", rows}}});
}

}  // namespace needle::cli
