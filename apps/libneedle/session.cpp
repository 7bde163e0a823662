#include "session.h"

#include <cstring>
#include <filesystem>
#include <new>

#include "needle/formats/cact/trailer.h"
#include "needle/formats/io/system.h"
#include "needle/formats/json.h"
#include "needle/formats/text/unicode.h"
#include "needle/guard/guard.h"
#include "needle/hub/model_store.h"

namespace needle::c_interface {
namespace {

using OwnedText = std::unique_ptr<char, decltype(&ndl_free)>;

struct BadTools : Error {
  using Error::Error;
};

// Calls a function of ndl.h, and throws its error.
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  char* error = nullptr;
  const ndl_status status = function(arguments..., &error);
  const OwnedText message(error, ndl_free);
  if (status == NDL_OK) return;
  if (!message) throw std::bad_alloc();
  if (status == NDL_BAD_TOOLS) throw BadTools(error);
  throw Error(error);
}

ndl_model* open_default_model(int generation) {
  const std::optional<std::string> named = model_name_from_environment();
  if (named == "demo" || named == "-")
    fail("NEEDLE_MODEL: found '{}', which this library does not take; expected an archive", *named);
  const std::string name = named.value_or(published_name(generation));
  if (!find_model(name))
    fail("no model; call needle_load, name an archive in NEEDLE_MODEL, or run `needle pull {}`",
         name);
  ndl_model* model = nullptr;
  within(named ? "NEEDLE_MODEL" : name,
         [&] { call(ndl_model_open, name.c_str(), nullptr, &model); });
  return model;
}

// The vendor's engine may have left a file at the path. It stays, and the folder goes beside it.
std::string cache_folder(std::string_view index_path) {
  std::error_code absent;
  return std::string(index_path) +
         (std::filesystem::is_regular_file(index_path, absent) ? ".d" : "");
}

// Options are JSON, in which other bytes would be replaced.
std::string_view utf8(std::string_view name, std::string_view text) {
  if (const std::size_t valid = valid_utf8_length(text); valid != text.size())
    fail("{}: byte {} is not UTF-8", name, valid);
  return text;
}

std::string model_options(const std::string& cache_folder, std::size_t threads) {
  Json options = Json::Object();
  if (!cache_folder.empty()) options.set("prefix_cache", utf8("index_path", cache_folder));
  if (threads != 0) options.set("threads", threads);
  return options.dump();
}

// The vendor's functions have no place for options, so those come from the environment.
template <typename Value>
std::optional<std::string> setting(const char* variable, Value (*check)(std::string_view)) {
  std::string text = io::environment_variable(variable).value_or("");
  if (text.empty()) return std::nullopt;
  within(variable, [&] { check(text); });
  return text;
}

void expect_switch(std::string_view text) {
  if (text != "0" && text != "1") fail("found '{:.60}'; expected 0 or 1", text);
}

std::string conversation_options(std::string_view system, std::optional<std::string_view> tools) {
  Json options = Json::Object{{"guard", setting("NEEDLE_GUARD", guard_named)},
                              {"now", setting("NEEDLE_NOW", WallClock::parse)}};
  if (!system.empty()) options.set("system", utf8("system", system));
  if (const auto local = setting("NEEDLE_LOCAL_TIMES", expect_switch))
    options.set("local_times", *local == "1");
  if (tools) {
    options.set("tools", utf8("tools_json", *tools));
    options.set("tool_style", "vendor");
  }
  if (const auto style = setting("NEEDLE_TOOL_STYLE", tool_style_named))
    options.set("tool_style", *style);
  return options.dump();
}

}  // namespace

void Session::load(ByteSpan archive) {
  ndl_model* loaded = nullptr;
  call(ndl_model_load, archive.data(), archive.size(), nullptr, &loaded);
  undelivered_.reset();
  conversation_.reset();
  model_options_ = "{}";
  model_.reset(loaded);
}

ndl_model* Session::model() {
  if (!model_) model_.reset(open_default_model(generation_));
  return model_.get();
}

Session::ModelHandle Session::model_with(const std::string& options) {
  ndl_model* shared = nullptr;
  call(ndl_model_share, model(), options.c_str(), &shared);
  return {shared, ndl_model_free};
}

std::size_t Session::init(std::string_view system, std::optional<std::string_view> tools,
                          std::string_view index_path) {
  std::string options = model_options(cache_folder(index_path), threads_);
  ModelHandle other(nullptr, ndl_model_free);
  if (options != model_options_) other = model_with(options);
  ndl_conversation* made = nullptr;
  try {
    call(ndl_conversation_new, other ? other.get() : model(),
         conversation_options(system, tools).c_str(), &made);
  } catch (const BadTools& error) {
    fail("{}: {}", tools ? "tools_json" : "the archive's stored tools", error.what());
  }
  ConversationHandle started(made, ndl_conversation_free);
  std::size_t prefix_length = 0;
  call(ndl_warm_up, made, &prefix_length);

  undelivered_.reset();
  conversation_ = std::move(started);
  model_options_ = std::move(options);
  if (other) model_ = std::move(other);
  return prefix_length;
}

Session::Answered Session::answer(const char* input, std::size_t max_new_tokens) {
  char* text = nullptr;
  call(ndl_ask, conversation_.get(), input,
       Json(Json::Object{{"max_new_tokens", max_new_tokens}}).dump().c_str(), &text);
  const OwnedText owner(text, ndl_free);
  const Json envelope = Json::parse(text);
  return {input, max_new_tokens, text, envelope.at("token_ids").as_array().size()};
}

std::size_t Session::complete(const char* input, std::size_t max_new_tokens, std::span<char> out) {
  if (!conversation_) fail("there is no conversation; call needle_init first");
  if (undelivered_ &&
      (undelivered_->input != input || undelivered_->max_new_tokens != max_new_tokens)) {
    call(ndl_undo, conversation_.get());
    undelivered_.reset();
  }
  if (!undelivered_) undelivered_ = answer(input, max_new_tokens);

  const std::size_t needed = undelivered_->envelope.size() + 1;
  if (needed > out.size())
    fail("the envelope needs {} bytes, and the buffer has {}; call again with a larger one", needed,
         out.size());
  std::memcpy(out.data(), undelivered_->envelope.c_str(), needed);
  const std::size_t new_tokens = undelivered_->new_tokens;
  undelivered_.reset();
  return new_tokens;
}

void Session::reset() {
  undelivered_.reset();
  if (conversation_) call(ndl_reset, conversation_.get());
}

std::size_t Session::embed(const char* input, float* out, std::size_t capacity) {
  std::size_t dimension = 0;
  call(ndl_model_embed, model(), input, out, capacity, &dimension);
  return dimension;
}

}  // namespace needle::c_interface
