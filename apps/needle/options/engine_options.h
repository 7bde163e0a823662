// How a model is run: --threads, --kernels, --exact, --kv-window, --sink and --chunk.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "command.h"
#include "needle/chat/engine.h"
#include "options/model_options.h"

namespace needle::cli {

struct EngineFlags {
  std::optional<std::size_t> threads;
  std::optional<std::string> kernels;
  bool exact = false;
  std::optional<std::size_t> kv_window;
  std::optional<std::string> sink;
  std::optional<std::size_t> chunk;
  std::optional<std::string> prefix_cache;
  bool no_prefix_cache = false;
  bool caches_by_default = false;

  // A UsageError for kernels that cannot run here, or sinks that cannot be read.
  EngineOptions options() const;
};

void add_engine_options(Command& command, EngineFlags& flags);

// --prefix-cache and --no-prefix-cache. A command that has them caches unless it is told not to.
void add_prefix_cache_option(Command& command, EngineFlags& flags);

// Errors name the model.
std::unique_ptr<Engine> start_engine(const OpenedModel& model, const EngineOptions& options);

}  // namespace needle::cli
