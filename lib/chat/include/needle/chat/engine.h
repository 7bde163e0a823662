#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "needle/formats/archive.h"
#include "needle/model/options.h"

namespace needle {

class LanguageModel;
namespace chat {
struct Runtime;
}
namespace model {
struct Window;
}

// An archive made ready to run, with its tokenizer. It is constant, so any number of engines on any
// threads may share it.
std::shared_ptr<const LanguageModel> load_model(const Archive& archive, Arithmetic arithmetic = {});

struct EngineOptions {
  Arithmetic arithmetic;  // for an engine that loads its own model
  PassOptions pass;
  // 0 turns it off. Unless it is given, it is the header's, and stretches back to the start of the
  // request that is being answered.
  std::optional<std::size_t> kv_window;
  std::vector<PositionRange> sinks;  // pinned besides a conversation's prefix
  std::optional<std::filesystem::path> prefix_cache;
  // For a folder that the user did not ask for. It is then private to them, it is used only where
  // that saves time, and a failure to write to it is not reported.
  bool prefix_cache_is_implicit = false;
  // The model may be told the day, even though its archive stores tools.
  bool tuned_with_date = false;

  // The window over text that has no prefix, or over a conversation that has one.
  model::Window window(const Geometry& geometry, std::size_t prefix_length = 0) const;
};

// The threads that run a model, and the caches of what they have computed. Any number of
// conversations may share an engine, and one thread at a time may call it or them.
class Engine {
 public:
  explicit Engine(std::shared_ptr<const LanguageModel> model, EngineOptions options = {});
  explicit Engine(const Archive& archive, const EngineOptions& options = {})
      : Engine(load_model(archive, options.arithmetic), options) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  const LanguageModel& model() const { return *model_; }
  const EngineOptions& options() const { return options_; }

  // A vector of length 1 for BOS + text: the embedding head's, or in a generation 3 model without
  // one the confidence head's pools. It is an Error if there is neither.
  std::vector<float> embed(std::string_view text);
  std::size_t embedding_size() const;

  // For the library's own use.
  chat::Runtime& runtime() { return *runtime_; }

 private:
  std::shared_ptr<const LanguageModel> model_;
  EngineOptions options_;
  std::unique_ptr<chat::Runtime> runtime_;
};

}  // namespace needle
