#include "needle/hub/model_names.h"

#include <array>
#include <cstdlib>

#include "needle/hub/model_store.h"

namespace needle {
namespace {

constexpr std::array kNewestFirst{3, 2};

}  // namespace

std::string published_name(int generation) { return "needle" + std::to_string(generation); }

std::optional<int> published_generation(std::string_view name) {
  for (const int generation : kNewestFirst)
    if (name == published_name(generation)) return generation;
  return std::nullopt;
}

std::optional<std::string> model_name_from_environment() {
  const char* name = std::getenv("NEEDLE_MODEL");
  if (name == nullptr || *name == '\0') return std::nullopt;
  return name;
}

std::optional<std::string> newest_pulled_name() {
  for (const int generation : kNewestFirst)
    if (pulled_archive(generation)) return published_name(generation);
  return std::nullopt;
}

std::optional<std::filesystem::path> find_model(std::string_view name) {
  if (const std::optional<int> generation = published_generation(name))
    return pulled_archive(*generation);
  return name;
}

}  // namespace needle
