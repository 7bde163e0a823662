#pragma once

#include <memory>

#include "needle/chat/cache/tool_cache.h"
#include "needle/chat/language_model.h"
#include "needle/chat/shared_engine.h"
#include "options.h"

namespace needle::ndl {

// What a model's handle shares with its conversations, which may outlive it.
struct Runtime {
  Runtime(const std::shared_ptr<const LanguageModel>& model, EngineOptions options)
      : weights(model), engine(model, std::move(options)) {}

  std::shared_ptr<const LanguageModel> weights;
  chat::SharedEngine engine;
  chat::ToolCache toolboxes;
};

EngineOptions read_model_options(chat::Fields& options);
ndl_model* new_model(const Archive& archive, EngineOptions options);

}  // namespace needle::ndl

struct ndl_model {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<needle::ndl::Runtime> runtime;
};
