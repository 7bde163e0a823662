#include "options/engine_options.h"

#include <spdlog/spdlog.h>

#include "needle/chat/language_model.h"
#include "needle/hub/model_store.h"
#include "needle/kernels/dispatch.h"
#include "needle/kernels/thread_team.h"
#include "options/text_arguments.h"

namespace needle::cli {

EngineOptions EngineFlags::options() const {
  EngineOptions options{.arithmetic = {.exact = exact},
                        .pass = {threads.value_or(0), chunk.value_or(0)},
                        .kv_window = kv_window,
                        .sinks = parse_position_ranges("--sink", sink.value_or("")),
                        .prefix_cache = prefix_cache};
  if (prefix_cache == "") throw UsageError("--prefix-cache: found nothing; expected a folder");
  if (prefix_cache && no_prefix_cache)
    throw UsageError("found both --prefix-cache and --no-prefix-cache; expected one at most");
  if (const auto folder = cache_folder();
      folder && caches_by_default && !prefix_cache && !no_prefix_cache) {
    options.prefix_cache = *folder / "prefixes";
    options.prefix_cache_is_implicit = true;
  }
  if (!kernels) return options;
  options.arithmetic.kernels = kernels::find_kernels(*kernels);
  if (options.arithmetic.kernels == nullptr)
    throw UsageError(fmt::format("--kernels: found '{}'; usable here: {}", *kernels,
                                 kernels::usable_kernel_names()));
  return options;
}

void add_engine_options(Command& command, EngineFlags& flags) {
  command.group("Engine");
  command
      .option("--threads", flags.threads,
              "By default, one for each fast core that may be used, up to 4")
      .range(1, kernels::ThreadTeam::kMaxThreads);
  command.option("--kernels", flags.kernels, "One of the kernel sets that --version lists")
      .value_name("NAME");
  command.flag("--exact", flags.exact, "Compute in float32 throughout, which is far slower");
  command.option("--kv-window", flags.kv_window,
                 "The recent positions that a token sees; 0 is all. By default, the model's");
  command.option("--sink", flags.sink, "Positions that stay visible outside the window")
      .value_name("0-5,17");
  command.option("--chunk", flags.chunk, "The most tokens in one pass")
      .range(1, Geometry::kMaxSeqLen);
}

void add_prefix_cache_option(Command& command, EngineFlags& flags) {
  command.group("Engine");
  command
      .option("--prefix-cache", flags.prefix_cache,
              "Keep the state after the system text and tools here, for later runs. By default, "
              "in the cache folder")
      .value_name("DIR");
  command.flag("--no-prefix-cache", flags.no_prefix_cache, "Keep no such state on disk");
  flags.caches_by_default = true;
}

std::unique_ptr<Engine> start_engine(const OpenedModel& model, const EngineOptions& options) {
  auto engine = model.reading([&] { return std::make_unique<Engine>(model.archive, options); });
  const Arithmetic& arithmetic = engine->model().model().arithmetic();
  spdlog::debug("{}: generation {}, {} path, {} kernels, {} threads", model.name,
                model.archive.geometry().generation, arithmetic.exact ? "exact" : "tuned",
                arithmetic.kernels->name, engine->threads());
  return engine;
}

}  // namespace needle::cli
