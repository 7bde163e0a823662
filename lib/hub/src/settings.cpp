#include "settings.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>

#include "needle/formats/io/file.h"
#include "needle/formats/text/lower_case.h"
#include "needle/formats/text/trim.h"

namespace needle::hub {
namespace {

constexpr std::size_t kMaxTokenBytes = 8192;

// Without the white space that a pasted value brings along.
std::string variable(const char* name) {
  const char* set = std::getenv(name);
  return std::string(trimmed(set == nullptr ? "" : set));
}

bool is_switched_on(const char* name) {
  const std::string value = lower_case(variable(name));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// Empty if no variable says where it would be.
std::string token_path() {
  const std::string home = variable("HOME");
  for (const auto& [name, rest] : {std::pair{"HF_TOKEN_PATH", ""},
                                   {"HF_HOME", "/token"},
                                   {"XDG_CACHE_HOME", "/huggingface/token"},
                                   {"HOME", "/.cache/huggingface/token"}}) {
    const std::string path = variable(name);
    if (!path.empty()) return (path.starts_with("~/") ? home + path.substr(1) : path) + rest;
  }
  return "";
}

Token find_token() {
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})
    if (const std::string secret = variable(name); !secret.empty()) return {secret, name};
  const std::string path = token_path();
  std::error_code absent;
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") ||
      !std::filesystem::is_regular_file(path, absent))
    return {};
  return {std::string(trimmed(read_text_file(path))), path};
}

}  // namespace

Url read_endpoint() {
  const std::string given = variable("HF_ENDPOINT");
  std::optional<Url> url = Url::parse(given.empty() ? "https://huggingface.co" : given);
  if (!url) fail("HF_ENDPOINT: found '{}'; expected an http:// or https:// address", given);
  if (!url->text.ends_with('/')) url->text += '/';
  return *url;
}

Token read_token() {
  Token token = find_token();
  within(token.source, [&secret = token.secret] {
    check_range("the token's length", secret.size(), 0, kMaxTokenBytes);
    if (!std::ranges::all_of(secret, [](unsigned char c) { return std::isgraph(c) != 0; }))
      fail("found a space, a line break or a character outside ASCII; expected one token");
  });
  return token;
}

bool is_offline() { return is_switched_on("HF_HUB_OFFLINE"); }

}  // namespace needle::hub
