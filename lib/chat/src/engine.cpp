#include "needle/chat/engine.h"

#include "needle/chat/runtime.h"

namespace needle {

std::shared_ptr<const LanguageModel> load_model(const Archive& archive, Arithmetic arithmetic) {
  return std::make_shared<const LanguageModel>(archive, arithmetic);
}

model::Window EngineOptions::window(const Geometry& geometry, std::size_t prefix_length) const {
  model::Window window{kv_window.value_or(geometry.kv_window), sinks};
  if (prefix_length == 0) return window;
  if (!kv_window && window.size == 0) window.size = geometry.budget_window();
  window.sinks.push_back({0, prefix_length});
  return window;
}

Engine::Engine(std::shared_ptr<const LanguageModel> model, EngineOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      runtime_(std::make_unique<chat::Runtime>(*model_, options_)) {}

Engine::~Engine() = default;

std::vector<float> Engine::embed(std::string_view text) {
  return runtime_->await(runtime_->embedder.embed(text));
}

std::size_t Engine::embedding_size() const { return runtime_->embedder.size(); }

}  // namespace needle
