// From the name of a model to its file, for the program and the C libraries alike.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace needle {

// "needle2" or "needle3", and the reverse. Any other name has no generation.
std::string published_name(int generation);
std::optional<int> published_generation(std::string_view name);

// The value of NEEDLE_MODEL, unless it is unset or empty.
std::optional<std::string> model_name_from_environment();

// The name of the newest published model that has been pulled.
std::optional<std::string> newest_pulled_name();

// The file that `name` stands for. A published name is its pulled archive, and gives nothing if it
// has not been pulled. Any other name is a path.
std::optional<std::filesystem::path> find_model(std::string_view name);

}  // namespace needle
