// Hugging Face's download protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hub/checksum.h"
#include "hub/http.h"
#include "needle/hub/model_store.h"

namespace needle::cli::hub {

struct FileFacts {
  std::optional<Checksum> checksum;  // a mirror's ETag may be anything
  std::optional<std::uint64_t> size;
};

class Client {
 public:
  // Reads HF_ENDPOINT and HF_TOKEN. The token goes only to the endpoint's scheme, host and port.
  Client();

  FileFacts describe(const HubFile& file) const;

  // Asks for the bytes from `offset` on. A server may answer with the whole file instead (200,
  // not 206), or with nothing if there are none.
  void fetch(const HubFile& file, std::uint64_t offset, const BodySink& sink) const;

 private:
  Response follow(const HubFile& file, std::uint64_t offset, const BodySink& sink) const;
  [[noreturn]] void refuse(const Url& url, const Response& response) const;

  Url endpoint_;
  std::string token_;
};

}  // namespace needle::cli::hub
