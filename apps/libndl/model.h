// What the files of the C interface share: a model's handle, JSON options, and the way from
// exceptions to a status and a message.
#pragma once

#include <exception>
#include <memory>
#include <string_view>

#include "needle/api/settings.h"
#include "needle/chat/language_model.h"
#include "needle/chat/shared_engine.h"
#include "needle/ndl.h"

namespace needle::ndl {

struct StatusError : Error {
  StatusError(ndl_status code, const std::string& message) : Error(message), status(code) {}

  ndl_status status;
};

// Returns body(). An Error from it that has no status yet gets this one.
template <typename Body>
auto blaming(ndl_status status, Body body) {
  try {
    return body();
  } catch (const StatusError&) {
    throw;
  } catch (const Error& error) {
    throw StatusError(status, error.what());
  }
}

template <typename T>
T* not_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw StatusError(NDL_BAD_ARGUMENT, fmt::format("{} is NULL", name));
  return pointer;
}

// Clears a result, so that it is null if the call fails.
template <typename T>
T*& result_at(T** pointer, std::string_view name) {
  return *not_null(pointer, name) = nullptr;
}

// For the caller to free with ndl_free.
char* new_string(const std::string& text);

ndl_status report_current_exception(char** error) noexcept;

// Calls body(). No exception passes.
template <typename Body>
ndl_status guarded(char** error, Body body) noexcept {
  if (error != nullptr) *error = nullptr;
  try {
    body();
    return NDL_OK;
  } catch (...) {
    return report_current_exception(error);
  }
}

Json parse_options(const char* text);
void refuse_unread(const api::Fields& options);

// Returns read(the options). A key that it leaves unread is an error.
template <typename Read>
auto read_options(const char* text, Read read) {
  return blaming(NDL_BAD_OPTIONS, [&] {
    const Json json = parse_options(text);
    api::Fields options(json);
    auto result = read(options);
    refuse_unread(options);
    return result;
  });
}

std::optional<std::size_t> count_up_to(api::Fields& options, std::string_view key,
                                       std::size_t most);

EngineOptions read_engine_options(api::Fields& options);
EngineOptions read_model_options(api::Fields& options);  // those, and the arithmetic

struct ConversationOptions {
  std::optional<api::WantedTools> tools;  // absent for raw text
  std::string system;
  DecodeOptions decoding;
};

// The tools are the archive's own, unless the options have some.
ConversationOptions read_conversation_options(api::Fields& options, const Archive& archive);

// What a model's handle shares with its conversations, which may outlive it.
struct LoadedModel {
  LoadedModel(const std::shared_ptr<const LanguageModel>& model, EngineOptions options)
      : weights(model), engine(model, std::move(options)) {}

  std::shared_ptr<const LanguageModel> weights;
  Engine engine;
  SharedEngine shared{engine};
  ToolCache toolboxes;
  // Only the demo has one.
  std::optional<std::string> (*warning_about)(std::span<const Tool> tools) = nullptr;
};

ndl_model* new_model(const Archive& archive, EngineOptions options);

}  // namespace needle::ndl

struct ndl_model {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<needle::ndl::LoadedModel> loaded;
};
