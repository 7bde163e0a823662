// Where `needle pull` leaves files, and where everything else finds them by a model's name.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace needle {

// A file of a Hugging Face repository.
struct HubFile {
  std::string repository;         // "Cactus-Compute/needle3"
  std::string path;               // "tokenizer/tokenizer.model"
  std::string revision = "main";  // a branch, a tag or a commit
};

// `generation` is 2 or 3.
HubFile published_archive(int generation);
HubFile published_tokenizer(int generation);
HubFile published_checkpoint(int generation);

// The generation 3 archive that upstream's package asks for, and its SHA-256.
inline constexpr std::string_view kPinnedRevision = "d6c7d6a2e9655505e0f8e23339356dd1705900eb";
inline constexpr std::string_view kPinnedSha256 =
    "c9d915eca282ed42d1a09b143b592adb4cc6744ffe2d294adf5cfc5548170c38";

// $XDG_CACHE_HOME/needle, or ~/.cache/needle. Empty if neither variable names a folder.
std::optional<std::filesystem::path> cache_folder();

// $XDG_CACHE_HOME/needle/OWNER/REPO/FILE, or under ~/.cache, whether or not it has been pulled.
// A revision other than main is kept apart, in OWNER/REPO@REVISION.
// It is an Error if neither variable names a folder.
std::filesystem::path store_path(const HubFile& file);

// Empty unless the file has been pulled.
std::optional<std::filesystem::path> pulled_archive(int generation);
std::optional<std::filesystem::path> pulled_tokenizer(int generation);
std::optional<std::filesystem::path> pulled_checkpoint(int generation);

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
