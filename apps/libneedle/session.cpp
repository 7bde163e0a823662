#include "session.h"

#include <cstdlib>
#include <cstring>

#include "needle/chat/language_model.h"
#include "needle/hub/model_names.h"

namespace needle::c_interface {
namespace {

Archive default_archive(int generation) {
  const std::optional<std::string> named = model_name_from_environment();
  if (named == "demo" || named == "-")
    fail("NEEDLE_MODEL: found '{}', which only the needle program takes; expected an archive",
         *named);
  const std::string name = named.value_or(published_name(generation));
  const std::optional<std::filesystem::path> path = find_model(name);
  if (!path)
    fail("no model; call needle_load, name an archive in NEEDLE_MODEL, or run `needle pull {}`",
         name);
  if (published_generation(name)) return Archive::open(*path);
  return within("NEEDLE_MODEL", [&] { return Archive::open(*path); });
}

// The vendor's engine may have left a file at the path. It stays, and the folder goes beside it.
std::optional<std::filesystem::path> cache_folder(std::string_view index_path) {
  if (index_path.empty()) return std::nullopt;
  std::filesystem::path folder = index_path;
  std::error_code absent;
  if (std::filesystem::is_regular_file(folder, absent)) folder += ".d";
  return folder;
}

// The vendor's functions have no place for options, so those come from the environment.
template <typename Value>
std::optional<Value> setting(const char* variable, Value (*parse)(std::string_view)) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  return within(variable, [&] { return parse(text); });
}

bool is_on(std::string_view text) {
  if (text != "0" && text != "1") fail("found '{:.60}'; expected 0 or 1", text);
  return text == "1";
}

}  // namespace

void Session::load(ByteSpan archive) {
  auto model = load_model(Archive::parse(Blob::owning({archive.begin(), archive.end()})));
  undelivered_.reset();
  conversation_.reset();
  engine_.reset();
  model_ = std::move(model);
}

Engine& Session::engine() {
  if (!model_) model_ = load_model(default_archive(generation_));
  if (!engine_) engine_ = std::make_unique<Engine>(model_);
  return *engine_;
}

std::size_t Session::init(std::string system, std::optional<std::string_view> tools,
                          std::string_view index_path) {
  const Archive& archive = engine().model().model().archive();
  const Guard guard = setting("NEEDLE_GUARD", guard_named).value_or(Guard::on);
  const ToolboxOptions options{
      .style = setting("NEEDLE_TOOL_STYLE", tool_style_named)
                   .value_or(tools ? ToolStyle::vendor : archive.tool_style()),
      .local_times = setting("NEEDLE_LOCAL_TIMES", is_on).value_or(false),
      .generation = static_cast<int>(archive.geometry().generation)};
  auto toolbox = within(tools ? "tools_json" : "the archive's stored tools", [&] {
    ToolList list = read_tool_text(tools.value_or(archive.tools().value_or("[]")));
    if (list.tools.empty()) list.expect_all_readable();
    return std::make_shared<Toolbox>(std::move(list), options);
  });

  // An engine keeps the cache that it was made with.
  std::unique_ptr<Engine> other;
  if (const auto folder = cache_folder(index_path); folder != engine_->options().prefix_cache)
    other = std::make_unique<Engine>(model_, EngineOptions{.prefix_cache = folder});
  auto started = std::make_unique<Conversation>(other ? *other : *engine_, std::move(toolbox),
                                                std::move(system));
  const std::size_t prefix_length = started->warm_up();

  undelivered_.reset();
  conversation_ = std::move(started);
  guard_ = guard;
  if (other) engine_ = std::move(other);
  return prefix_length;
}

std::size_t Session::complete(std::string_view input, std::size_t max_new_tokens,
                              std::span<char> out) {
  if (!conversation_) fail("there is no conversation; call needle_init first");
  if (undelivered_ &&
      (undelivered_->input != input || undelivered_->max_new_tokens != max_new_tokens)) {
    if (undelivered_->is_in_history) conversation_->pop_turn();
    undelivered_.reset();
  }
  if (!undelivered_) {
    const Reply reply =
        conversation_->ask(input, {.max_new_tokens = max_new_tokens, .guard = guard_});
    undelivered_ = {std::string(input), max_new_tokens, reply.envelope().dump(),
                    reply.token_ids.size(), !reply.was_refused()};
  }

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
  if (conversation_) conversation_->reset();
}

}  // namespace needle::c_interface
