#include "model.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "needle/kernels/kernel_set.h"

namespace needle::ndl {

char* new_string(const std::string& text) {
  char* copy = ::strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

ndl_status report_current_exception(char** error) noexcept {
  const auto report = [error](ndl_status status, const char* message) {
    if (error != nullptr) *error = ::strdup(message);
    return status;
  };
  try {
    throw;
  } catch (const StatusError& failure) {
    return report(failure.status, failure.what());
  } catch (const Error& failure) {
    // All other input was blamed as it was read.
    return report(
        failure.kind() == Error::Kind::context_overflow ? NDL_CONTEXT_OVERFLOW : NDL_BAD_MODEL,
        failure.what());
  } catch (const std::bad_alloc&) {
    return report(NDL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(NDL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& failure) {
    return report(NDL_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return report(NDL_INTERNAL_ERROR, "an unknown failure");
  }
}

ndl_model* new_model(const Archive& archive, EngineOptions options) {
  const auto weights = load_model(archive, options.arithmetic);
  return new ndl_model{std::make_shared<LoadedModel>(weights, std::move(options))};
}

}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

const char* ndl_version(void) { return NEEDLE_VERSION; }

void ndl_free(char* text) { std::free(text); }

ndl_status ndl_model_load(const void* bytes, size_t size, const char* options, ndl_model** model,
                          char** error) {
  return guarded(error, [&] {
    ndl_model*& result = result_at(model, "model");
    const ByteSpan given(static_cast<const std::uint8_t*>(not_null(bytes, "bytes")), size);
    auto [engine, copies] = read_options(options, [](api::Fields& fields) {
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
    const LoadedModel& first = *not_null(source, "source")->loaded;
    result = new ndl_model{
        std::make_shared<LoadedModel>(first.weights, read_options(options, read_engine_options))};
    result->loaded->warning_about = first.warning_about;
  });
}

ndl_status ndl_model_describe(ndl_model* model, char** json, char** error) {
  return guarded(error, [&] {
    char*& result = result_at(json, "json");
    const Engine& engine = not_null(model, "model")->loaded->engine;
    const Model& network = engine.model().model();
    const Geometry& geometry = network.geometry();
    result = new_string(Json(Json::Object{{"generation", geometry.generation},
                                          {"layers", geometry.layers},
                                          {"max_seq_len", geometry.max_seq_len},
                                          {"kernels", network.kernels().name},
                                          {"threads", engine.threads()},
                                          {"tools", network.archive().tools()},
                                          {"settings", network.archive().trailer().settings}})
                            .dump());
  });
}

ndl_status ndl_model_embed(ndl_model* model, const char* text, float* vector, size_t capacity,
                           size_t* dimension, char** error) {
  return guarded(error, [&] {
    LoadedModel& loaded = *not_null(model, "model")->loaded;
    const std::size_t size = *not_null(dimension, "dimension") = loaded.engine.embedding_size();
    if (vector == nullptr) return;
    if (capacity < size)
      throw StatusError(NDL_BAD_ARGUMENT,
                        fmt::format("the embedding has {} floats, and the buffer has room for {}",
                                    size, capacity));
    const std::string whole(not_null(text, "text"));
    loaded.shared.run(loaded.engine.embedding(
        {&whole, 1}, [&](const Embeddings& done) { std::ranges::copy(done.vectors[0], vector); }));
  });
}

void ndl_model_free(ndl_model* model) { delete model; }
