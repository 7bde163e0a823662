#pragma once

#include "needle/chat/cache/embedder.h"
#include "needle/chat/cache/prefix_cache.h"
#include "needle/chat/executor.h"

namespace needle::chat {

// The parts of an Engine.
struct Runtime {
  Runtime(const LanguageModel& model, const EngineOptions& options)
      : executor(model.model(), options.pass),
        disk(model.model(), options),
        prefixes(model.model(), options, disk),
        embedder(model, options, disk) {}

  // Runs one prefill to its end.
  template <typename Value>
  Value await(const std::shared_ptr<Prefill<Value>>& prefill) {
    Await job(*prefill);
    executor.run(job);
    return prefill->value();
  }

  Executor executor;
  ModelDiskCache disk;
  PrefixCache prefixes;
  Embedder embedder;
};

}  // namespace needle::chat
