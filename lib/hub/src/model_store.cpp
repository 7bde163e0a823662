#include "needle/hub/model_store.h"

#include <array>

#include "needle/formats/error.h"
#include "needle/formats/io/system.h"
#include "needle/hub/http.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

std::string published_repository(int generation) {
  return fmt::format("Cactus-Compute/needle{}", generation);
}

std::optional<fs::path> if_pulled(const HubFile& file) {
  std::error_code absent;
  if (!cache_folder() || !fs::is_regular_file(store_path(file), absent)) return std::nullopt;
  return store_path(file);
}

constexpr std::array kNewestFirst{3, 2};

}  // namespace

HubFile published_archive(int generation) {
  return {published_repository(generation), fmt::format("needle{}.cact", generation)};
}

HubFile published_tokenizer(int generation) {
  return {published_repository(generation), "tokenizer/tokenizer.model"};
}

HubFile published_checkpoint(int generation) {
  return {published_repository(generation),
          generation == 2 ? "checkpoints/needle2.pkl" : "checkpoints/needle3.safetensors"};
}

std::optional<fs::path> cache_folder() {
  // The XDG specification has a relative path treated as unset.
  const fs::path cache = io::environment_variable("XDG_CACHE_HOME").value_or("");
  if (cache.is_absolute()) return cache / "needle";
  if (const fs::path home = io::home_folder(); !home.empty()) return home / ".cache" / "needle";
  return std::nullopt;
}

fs::path store_path(const HubFile& file) {
  const std::optional<fs::path> cache = cache_folder();
  if (!cache) fail("there is no cache folder; set HOME, or XDG_CACHE_HOME to an absolute path");
  const std::string suffix =
      file.revision == "main" ? "" : "@" + hub::percent_encode(file.revision);
  return (*cache / (file.repository + suffix) / file.path).make_preferred();
}

std::optional<fs::path> pulled_archive(int generation) {
  return if_pulled(published_archive(generation));
}

std::optional<fs::path> pulled_tokenizer(int generation) {
  return if_pulled(published_tokenizer(generation));
}

std::optional<fs::path> pulled_checkpoint(int generation) {
  return if_pulled(published_checkpoint(generation));
}

std::string published_name(int generation) { return "needle" + std::to_string(generation); }

std::optional<int> published_generation(std::string_view name) {
  for (const int generation : kNewestFirst)
    if (name == published_name(generation)) return generation;
  return std::nullopt;
}

std::optional<std::string> model_name_from_environment() {
  const std::optional<std::string> name = io::environment_variable("NEEDLE_MODEL");
  return name == "" ? std::nullopt : name;
}

std::optional<std::string> newest_pulled_name() {
  for (const int generation : kNewestFirst)
    if (pulled_archive(generation)) return published_name(generation);
  return std::nullopt;
}

std::optional<std::filesystem::path> find_model(std::string_view name) {
  if (const std::optional<int> generation = published_generation(name))
    return pulled_archive(*generation);
  std::error_code absent;
  for (const int generation : kNewestFirst)
    if (name == fs::path(published_checkpoint(generation).path).filename() &&
        !fs::exists(name, absent))
      return pulled_checkpoint(generation).value_or(name);
  return name;
}

}  // namespace needle
