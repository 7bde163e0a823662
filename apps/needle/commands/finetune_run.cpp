#include <chrono>
#include <csignal>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "commands/finetune.h"
#include "needle/formats/io/file.h"
#include "options/build_options.h"
#include "output/console.h"
#include "output/plot.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

std::atomic<bool> is_asked_to_stop = false;

// A second signal ends the program at once.
void stop_at_next_step_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { is_asked_to_stop = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

std::string state_path(const TrainingRun& run) { return run.out + ".resume"; }

std::string format_duration(double seconds) {
  const auto whole = std::lround(seconds);
  if (whole >= 3600) return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                     : fmt::format("{} s", whole);
}

void log_epoch(const train::Trainer& trainer) {
  const train::Epoch& epoch = trainer.state().epochs.back();
  spdlog::info("epoch {} of {}: loss {:.4f}{}", trainer.state().epochs.size(), trainer.epochs(),
               epoch.loss,
               epoch.held_out_loss
                   ? fmt::format("; held out, loss {:.4f} and {} of {} correct",
                                 *epoch.held_out_loss, epoch.correct, trainer.held_out_size())
                   : "");
}

// The state is saved after each epoch too, so that a crash loses one at most.
void take_steps(train::Trainer& trainer, const TrainingRun& run) {
  const train::TrainingState& state = trainer.state();
  const auto start = std::chrono::steady_clock::now();
  const std::size_t first_step = state.step;
  std::optional<ProgressBar> bar;
  while (state.step < trainer.steps() && !is_asked_to_stop) {
    const std::size_t epochs = state.epochs.size();
    const double loss = trainer.step();
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    const double left = spent.count() * static_cast<double>(trainer.steps() - state.step) /
                        static_cast<double>(state.step - first_step);
    spdlog::debug("step {}: loss {:.6f}, after {:.2f} s", state.step, loss, spent.count());
    if (state.epochs.size() > epochs) {
      bar.reset();  // so that the message gets a line of its own
      log_epoch(trainer);
      if (state.step < trainer.steps()) write_file(state_path(run), state.save());
    }
    if (!bar) bar.emplace("Training");
    bar->show(static_cast<double>(state.step) / static_cast<double>(trainer.steps()),
              fmt::format("loss {:.4f}, {} left", loss, format_duration(left)));
  }
}

Plot curves_of(const train::Trainer& trainer) {
  Plot::Series training{"training"};
  Plot::Series held_out{"held out"};
  Plot::Series correct{"held out"};
  for (const train::Epoch& epoch : trainer.state().epochs) {
    const auto number = static_cast<double>(training.points.size() + 1);
    training.points.push_back({number, epoch.loss});
    if (!epoch.held_out_loss) continue;
    held_out.points.push_back({number, *epoch.held_out_loss});
    correct.points.push_back({number, 100 * static_cast<double>(epoch.correct) /
                                          static_cast<double>(trainer.held_out_size())});
  }
  Plot plot;
  if (correct.points.empty()) {
    plot.add_curves("Loss", "epoch", {training});
  } else {
    correct.points[trainer.state().best_epoch()].label = "kept";
    plot.add_curves("Loss", "epoch", {training, held_out});
    plot.add_curves("Percent correct", "epoch", {correct});
  }
  return plot;
}

// An archive or an adapter, as the name's ending asks.
Bytes result_of(train::Trainer& trainer, const TrainingRun& run) {
  using Format = train::Trainer::Format;
  const train::TrainingState& state = trainer.state();
  Trailer trailer = run.trailer;
  if (!state.epochs.empty() && trainer.held_out_size() > 0)
    trailer.origin.set("score", score_record(state.epochs[state.best_epoch()].correct,
                                             trainer.held_out_size(), "data"));
  if (!run.out.ends_with(".cact"))
    return trainer.adapter_file(run.out.ends_with(".pkl") ? Format::pickle : Format::safetensors,
                                run.base_name, trailer);
  Build build{trainer.tuned_archive()};
  build.seal(std::move(trailer));
  return {build.archive.bytes().begin(), build.archive.bytes().end()};
}

void print_result(const train::Trainer& trainer, const TrainingRun& run, std::size_t bytes) {
  const train::TrainingState& state = trainer.state();
  const std::size_t best = state.best_epoch();
  const bool is_scored = !state.epochs.empty() && trainer.held_out_size() > 0;
  if (!run.json)
    return print_line(fmt::format(
        "Wrote {}: {}{}", printable(run.out), format_bytes(bytes),
        is_scored ? fmt::format(", from epoch {}, with {} of {} held-out lines correct", best + 1,
                                state.epochs[best].correct, trainer.held_out_size())
                  : ""));
  Json::Array epochs;
  for (const train::Epoch& epoch : state.epochs) epochs.push_back(epoch.json());
  const Json accuracy = is_scored ? Json(static_cast<double>(state.epochs[best].correct) /
                                         static_cast<double>(trainer.held_out_size()))
                                  : Json();
  print_line(Json(Json::Object{{"path", run.out},
                               {"bytes", bytes},
                               {"bits", run.bits.empty() ? Json() : Json(run.bits)},
                               {"finished", state.step == trainer.steps()},
                               {"steps", state.step},
                               {"trained_on", trainer.training_size()},
                               {"held_out", trainer.held_out_size()},
                               {"best_epoch", state.epochs.empty() ? Json() : Json(best + 1)},
                               {"accuracy", accuracy},
                               {"epochs", std::move(epochs)},
                               {"warnings", run.warnings}})
                 .dump());
}

}  // namespace

Exit run_training(train::Trainer& trainer, const TrainingRun& run) {
  std::error_code absent;
  if (run.resumes) {
    const Blob saved = map_file(state_path(run));
    within(state_path(run), [&] { trainer.resume(copy_if_mapped(saved)); });
  } else if (std::filesystem::exists(state_path(run), absent)) {
    fail("{} holds a run that was stopped; go on with --resume, or remove it", state_path(run));
  }
  for (const std::string& warning : run.warnings) spdlog::warn("{}", warning);
  stop_at_next_step_on_signals();
  spdlog::info("training on {} lines, with {} held out: {} steps in {} epochs, at a rate of {:.2g}",
               trainer.training_size(), trainer.held_out_size(), trainer.steps(), trainer.epochs(),
               trainer.learning_rate());
  try {
    take_steps(trainer, run);
  } catch (const train::Diverged&) {
    std::filesystem::remove(state_path(run), absent);  // it could only lead here again
    throw;
  }

  const bool is_finished = trainer.state().step == trainer.steps();
  if (!is_finished) {
    write_file(state_path(run), trainer.state().save());
    spdlog::warn("stopped after step {} of {}; the same command with --resume goes on",
                 trainer.state().step, trainer.steps());
  }
  if (trainer.state().epochs.empty() && std::filesystem::exists(run.out, absent)) {
    spdlog::warn("{} is left as it was, since no epoch has ended", run.out);
    return Exit::interrupted;
  }
  const Bytes result = result_of(trainer, run);
  write_file(run.out, result);
  if (run.plot) curves_of(trainer).save(*run.plot);
  if (is_finished) std::filesystem::remove(state_path(run), absent);
  print_result(trainer, run, result.size());
  return is_finished ? Exit::done : Exit::interrupted;
}

}  // namespace needle::cli
