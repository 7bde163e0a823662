// The settings of a download. They come from the variables and the file that `huggingface_hub`
// reads.
#pragma once

#include <string>

#include "http.h"

namespace needle::hub {

// HF_ENDPOINT, or Hugging Face's own. It ends with a slash.
Url read_endpoint();

struct Token {
  std::string secret;  // empty if there is none
  std::string source;  // the variable or the file, for messages
};

// HF_TOKEN, or else what `hf auth login` saved.
Token read_token();

// HF_HUB_OFFLINE
bool is_offline();

}  // namespace needle::hub
