#include <chrono>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "commands/finetune.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"
#include "needle/train/verdict.h"
#include "options/build_options.h"
#include "output/console.h"
#include "output/training_report.h"
#include "system/process.h"

namespace needle::cli {
namespace {

std::atomic<bool> is_asked_to_stop = false;

std::string state_path(const TrainingRun& run) { return run.out + ".resume"; }

std::string format_duration(double seconds) {
  const auto whole = std::lround(seconds);
  if (whole >= 3600) return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                     : fmt::format("{} s", whole);
}

void log_epoch(const train::Trainer& trainer) {
  const train::Epoch& epoch = trainer.state().epochs.back();
  std::string text = fmt::format("epoch {} of {}: loss {:.4f}", trainer.state().epochs.size(),
                                 trainer.epochs(), epoch.loss);
  if (!trainer.held_out().empty())
    text += fmt::format("; held out, {} of {} correct", epoch.correct,
                        rows_of(trainer.held_out()).size());
  if (epoch.held_out_loss) text += fmt::format(" and loss {:.4f}", *epoch.held_out_loss);
  spdlog::info("{}", text);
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

// Returns whether it reached the last step.
bool train_or_stop(train::Trainer& trainer, const TrainingRun& run) {
  on_first_interrupt([](int /*signal*/) { is_asked_to_stop = true; });
  spdlog::info("training on {} lines, with {} held out: {} steps in {} epochs, at a rate of {:.2g}",
               trainer.training_lines(), rows_of(trainer.held_out()).size(), trainer.steps(),
               trainer.epochs(), trainer.learning_rate());
  try {
    take_steps(trainer, run);
  } catch (const train::Diverged&) {
    std::error_code absent;
    std::filesystem::remove(state_path(run), absent);  // it could only lead here again
    throw;
  }
  if (trainer.state().step == trainer.steps()) return true;
  write_file(state_path(run), trainer.state().save());
  spdlog::warn("stopped after step {} of {}; the same command with --resume goes on",
               trainer.state().step, trainer.steps());
  return false;
}

// An archive or an adapter, as the name's ending asks.
void write_result(train::Trainer& trainer, const TrainingRun& run, const std::string& path,
                  TrainingReport& report) {
  using Format = train::Trainer::Format;
  Trailer trailer = run.trailer;
  if (report.after) {
    const Score score = report.score_of(*report.after);
    trailer.origin.set(
        "score",
        score_record(score.correct, score.lines,
                     trailer.origin.find("validation") != nullptr ? "validation" : "data"));
    report.floor = train::choose_floor(trainer.held_out(), *report.after,
                                       api::Settings::stored_in(trailer).decoding.guard);
    if (report.floor) trailer.settings.set("min_confidence", *report.floor);
  }
  Bytes bytes;
  if (path.ends_with(".cact")) {
    Build build{trainer.tuned_archive()};
    build.seal(std::move(trailer));
    bytes.assign(build.archive.bytes().begin(), build.archive.bytes().end());
  } else {
    bytes = trainer.adapter_file(path.ends_with(".pkl") ? Format::pickle : Format::safetensors,
                                 run.base.name(), trailer);
  }
  write_file(path, bytes);
  report.path = path;
  report.bytes = bytes.size();
}

// How many held-out lines the file that is already there gets right. None, unless it is a model, or
// an adapter for this base.
std::size_t correct_by_older_file(const train::Trainer& trainer, const TrainingRun& run) {
  try {
    const Blob content = map_file(run.out);
    const bool is_archive = identify(content.bytes) == FileKind::archive;
    Source source = run.base;
    if (!is_archive) source.set_adapter(Adapter::open(run.out));
    const Archive archive =
        is_archive ? Archive::parse(content) : build_archive(source, {.is_bare = true}).archive;
    return Score(trainer.held_out(), trainer.answers_of(archive, trainer.held_out())).correct;
  } catch (const Error&) {
    return 0;
  }
}

// Writes the result if it is good enough. Otherwise it returns why not.
std::optional<std::string> deliver(train::Trainer& trainer, const TrainingRun& run,
                                   std::size_t least_correct, TrainingReport& report) {
  if (!report.after) {
    write_result(trainer, run, run.out, report);
    return std::nullopt;
  }
  const Score score = report.score_of(*report.after);
  report.beats_base = score.correct >= least_correct;
  if (!report.beats_base)
    return fmt::format(
        "nothing was written, as no epoch beats the base: that takes {} of {} held-out lines",
        least_correct, score.lines);
  if (score.accuracy() < run.min)
    return fmt::format("nothing was written, as the accuracy is {:.4g}, and --min is {}",
                       score.accuracy(), run.min);
  report.known = run.known.size();
  report.still_known =
      Score(run.known, trainer.answers_of(trainer.tuned_archive(), run.known)).correct;
  if (2 * report.still_known < report.known)
    return "nothing was written, as it forgets the tools that no line calls; add lines for those, "
           "or leave them out of --tools";
  const std::size_t older = correct_by_older_file(trainer, run);
  std::filesystem::path path = run.out;
  if (older > score.correct) path.replace_extension(".worse" + path.extension().string());
  write_result(trainer, run, path.string(), report);
  if (older <= score.correct) return std::nullopt;
  return fmt::format("{} is left as it was, since it gets {} of the held-out lines right", run.out,
                     older);
}

}  // namespace

Exit run_training(train::Trainer& trainer, const TrainingRun& run) {
  std::error_code absent;
  if (!run.resumes && std::filesystem::exists(state_path(run), absent))
    fail("{} holds a run that was stopped; go on with --resume, or remove it", state_path(run));
  for (const std::string& warning : run.warnings) spdlog::warn("{}", warning);

  // Before any step, the adapter changes nothing.
  TrainingReport report{trainer, run.bits, run.warnings,
                        trainer.answers_of(trainer.tuned_archive(), trainer.held_out())};
  const Score base = report.score_of(report.before);
  const Score on_sample(run.sample, trainer.answers_of(trainer.tuned_archive(), run.sample));
  const std::size_t least_correct = train::least_to_beat(base, on_sample);
  if (run.uncut)
    report.uncut = report.score_of(trainer.answers_of(*run.uncut, trainer.held_out())).correct;
  if (run.resumes) {
    const Blob saved = map_file(state_path(run));
    within(state_path(run), [&] { trainer.resume(copy_if_mapped(saved)); });
  }

  std::optional<std::string> refusal;
  bool is_stopped = false;
  if (base.lines > 0 && least_correct > base.lines) {
    report.beats_base = false;
    refusal = fmt::format(
        "nothing was trained or written: the base gets {} of {} lines right, so {} held-out lines "
        "cannot show a gain; add lines that it gets wrong",
        base.correct + on_sample.correct, base.lines + on_sample.lines, base.lines);
  } else {
    if (base.lines > 0)
      spdlog::info("epoch 0, the base: held out, {} of {} correct", base.correct, base.lines);
    is_stopped = !train_or_stop(trainer, run);
    const bool has_epoch = !trainer.state().epochs.empty();
    if (has_epoch && base.lines > 0)
      report.after = trainer.answers_of(trainer.tuned_archive(), trainer.held_out());
    if (is_stopped && std::filesystem::exists(run.out, absent))
      refusal = run.out + " is left as it was, since this run has not finished";
    else if (has_epoch)
      refusal = deliver(trainer, run, least_correct, report);
  }
  if (run.plot) report.plot().save(*run.plot);
  if (!is_stopped) std::filesystem::remove(state_path(run), absent);
  print(run.json ? report.json().dump() + '\n' : report.text());
  if (refusal) spdlog::log(is_stopped ? spdlog::level::warn : spdlog::level::err, "{}", *refusal);
  return is_stopped ? Exit::interrupted : refusal ? Exit::answer_is_no : Exit::done;
}

}  // namespace needle::cli
