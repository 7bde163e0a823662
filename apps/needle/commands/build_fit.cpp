#include <spdlog/spdlog.h>

#include "commands/build.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

// Ternary is left out, as it takes the room of 2 bits.
constexpr const char* kWidths[] = {
    "4", "default=3,embedding=4,mhc=4", "3", "default=2,embedding=4,mhc=4", "default=2,embedding=3",
    "2", "default=1,embedding=4,mhc=4", "1"};
constexpr std::size_t kLeastLayers = 2;

class Search {
 public:
  Search(const Source& source, const Builder& build, const BuildCases& data, double least,
         std::size_t threads)
      : source_(source), build_(build), data_(data), least_(least), threads_(threads) {
    table_.add(
        {"bits", "layers", "size", fmt::format("correct of {}", data.cases.size()), "accuracy"});
  }

  // Fewer layers are taken never to be more accurate, so a width's least depth is found by halving.
  void try_width(const BitsMap& bits, bool may_drop_layers) {
    std::size_t enough = source_.geometry().layers;
    if (!reaches(bits, enough) || !may_drop_layers) return;
    for (std::size_t too_few = kLeastLayers - 1; too_few + 1 < enough;) {
      const std::size_t middle = (too_few + enough) / 2;
      (reaches(bits, middle) ? enough : too_few) = middle;
    }
  }

  Fit finish() {
    BuildReport& report = best_.value();
    report.build.bits_origin = "from --fit";
    report.more_text += fmt::format("\nTried on {}:\n{}", data_.name, table_.text());
    report.more_json.push_back(
        {"fit", Json::Object{{"min", least_},
                             {"reached", best_accuracy_ >= least_},
                             {"bits", report.build.bits},
                             {"layers", report.build.archive.geometry().layers},
                             {"accuracy", best_accuracy_},
                             {"tried", tried_}}});
    return {std::move(report), best_accuracy_ >= least_};
  }

 private:
  bool reaches(const BitsMap& bits, std::size_t layers) {
    Source source = source_;
    if (layers < source.geometry().layers) source.keep_layers(layers);
    BuildReport report = build_(source, bits);
    Engine engine(report.build.archive, {.pass = {threads_}});
    const std::size_t correct = within(data_.name, [&] {
      return count_correct(evaluate(engine, nullptr, data_.cases, data_.options).outcomes);
    });
    const double accuracy = static_cast<double>(correct) / static_cast<double>(data_.cases.size());
    const std::size_t bytes = report.build.archive.bytes().size();
    spdlog::info("{} bits, {} layers: {} of {} correct", bits.text(), layers, correct,
                 data_.cases.size());
    table_.add({bits.text(), std::to_string(layers), format_bytes(bytes), std::to_string(correct),
                fmt::format("{:.1f}%", 100 * accuracy)});
    tried_.emplace_back(Json::Object{{"bits", bits.text()},
                                     {"layers", layers},
                                     {"bytes", bytes},
                                     {"correct", correct},
                                     {"accuracy", accuracy}});

    if (!best_ || (best_accuracy_ < least_
                       ? accuracy > best_accuracy_
                       : accuracy >= least_ && bytes < best_->build.archive.bytes().size())) {
      best_ = std::move(report);
      best_accuracy_ = accuracy;
    }
    return accuracy >= least_;
  }

  const Source& source_;
  const Builder& build_;
  const BuildCases& data_;
  double least_;
  std::size_t threads_;

  Table table_{"lrrrr"};
  Json::Array tried_;
  std::optional<BuildReport> best_;
  double best_accuracy_ = 0;
};

}  // namespace

Fit fit_build(const Source& source, bool may_drop_layers, const Builder& build,
              const BuildCases& data, double least, std::size_t threads) {
  Search search(source, build, data, least, threads);
  for (const char* widths : kWidths)
    search.try_width(BitsMap::parse(widths), may_drop_layers && source.geometry().generation == 3);
  return search.finish();
}

}  // namespace needle::cli
