// Hugging Face's download protocol.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "checksum.h"
#include "needle/hub/download.h"
#include "needle/hub/http.h"

namespace needle::hub {

// The settings come from the variables and the file that `huggingface_hub` reads.

// HF_ENDPOINT, or Hugging Face's own. It ends with a slash.
Url read_endpoint();

struct Token {
  std::string secret;  // empty if there is none
  std::string source;  // the variable or the file, for messages
};

// HF_TOKEN, or else what `hf auth login` saved. HF_HUB_DISABLE_IMPLICIT_TOKEN turns both off.
Token read_token();

// HF_HUB_OFFLINE
bool is_offline();

// Where `huggingface_hub` would keep a repository's files. Empty if no variable says.
std::filesystem::path hub_cache_folder(const std::string& repository);

struct FileFacts {
  std::optional<Checksum> checksum;  // a mirror's ETag may be anything
  std::optional<std::uint64_t> size;
};

class Client {
 public:
  // How often a request is made again after a 408, a 429 or a 5xx.
  static constexpr int kRetries = 5;

  // The token goes only to the endpoint's scheme, host and port. `events` must outlive the client.
  explicit Client(const DownloadEvents& events);

  FileFacts describe(const HubFile& file, int retries) const;

  // The paths of all the files at its revision.
  std::vector<std::string> list(const HubFile& repository) const;

  // Asks for the bytes from `offset` on. A server may answer with the whole file instead (200,
  // not 206), or with nothing if there are none.
  void fetch(const HubFile& file, std::uint64_t offset, const BodySink& sink) const;

 private:
  Response request(const std::string& path, std::uint64_t offset, const BodySink& sink,
                   int retries) const;
  Response follow(Url& url, std::uint64_t offset, const BodySink& sink, int retries) const;
  Response exchange_with_retries(const Url& url, const std::vector<std::string>& headers,
                                 const BodySink& sink, int retries) const;
  Response reconnecting_exchange(const Url& url, const std::vector<std::string>& headers,
                                 const BodySink& sink) const;
  [[noreturn]] void refuse(const Url& url, const Response& response) const;

  const DownloadEvents& events_;
  Url endpoint_;
  mutable Token token_;  // dropped once it proves to be in the way
};

}  // namespace needle::hub
