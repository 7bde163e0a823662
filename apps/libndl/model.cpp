#include "model.h"

#include <algorithm>

#include "needle/chat/runtime.h"

namespace needle::ndl {

EngineOptions read_model_options(chat::Fields& options) {
  EngineOptions engine = read_engine_options(options);
  engine.arithmetic = read_arithmetic(options);
  return engine;
}

ndl_model* new_model(const Archive& archive, EngineOptions options) {
  const auto weights = load_model(archive, options.arithmetic);
  return new ndl_model{std::make_shared<Runtime>(weights, std::move(options))};
}

}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

ndl_status ndl_model_load(const void* bytes, size_t size, const char* options, ndl_model** model,
                          char** error) {
  return guarded(error, [&] {
    ndl_model*& result = result_at(model, "model");
    const ByteSpan given(static_cast<const std::uint8_t*>(not_null(bytes, "bytes")), size);
    auto [engine, copies] = read_options(options, [](chat::Fields& fields) {
      return std::pair(read_model_options(fields), fields.flag("copy").value_or(true));
    });
    result =
        new_model(Archive::parse(copies ? Blob::owning({given.begin(), given.end()}) : Blob{given}),
                  std::move(engine));
  });
}

ndl_status ndl_model_share(const ndl_model* source, const char* options, ndl_model** model,
                           char** error) {
  return guarded(error, [&] {
    ndl_model*& result = result_at(model, "model");
    result = new ndl_model{std::make_shared<Runtime>(not_null(source, "source")->runtime->weights,
                                                     read_options(options, read_engine_options))};
  });
}

ndl_status ndl_model_describe(ndl_model* model, char** json, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(json, "json");
    chat::SharedEngine& shared = not_null(model, "model")->runtime->engine;
    const Model& network = shared.model().model();
    const Geometry& geometry = network.geometry();
    const std::size_t threads =
        shared.alone([](Engine& engine) { return engine.runtime().executor.pass().threads(); });
    result = new_string(Json(Json::Object{{"generation", geometry.generation},
                                          {"layers", geometry.layers},
                                          {"max_seq_len", geometry.max_seq_len},
                                          {"kernels", network.kernels().name},
                                          {"threads", threads},
                                          {"tools", network.archive().tools()}})
                            .dump());
  });
}

ndl_status ndl_model_embed(ndl_model* model, const char* text, float* vector, size_t capacity,
                           size_t* dimension, char** error) {
  return guarded(error, [&] {
    not_null(model, "model")->runtime->engine.alone([&](Engine& engine) {
      const std::size_t size = *not_null(dimension, "dimension") = engine.embedding_size();
      if (vector == nullptr) return;
      if (capacity < size)
        throw StatusError(NDL_BAD_ARGUMENT,
                          fmt::format("the embedding has {} floats, and the buffer has room for {}",
                                      size, capacity));
      std::ranges::copy(engine.embed(not_null(text, "text")), vector);
    });
  });
}

void ndl_model_free(ndl_model* model) { delete model; }
