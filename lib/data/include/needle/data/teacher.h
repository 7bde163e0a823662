// Asks a larger model, on a server with OpenAI's chat API, for more sentences.
#pragma once

#include <functional>

#include "needle/data/lines.h"
#include "needle/hub/http.h"

namespace needle::data {

struct Teacher {
  hub::Url url;  // the API's base, such as http://localhost:11434/v1
  std::optional<std::string> model;
  std::string key;  // empty for none
  std::function<void(const std::string& text)> warn;

  // New sections, to follow `text`, which is the file's. Each sentence has been checked. A server
  // that cannot be used is an Error, until some are gained; a reply that cannot is a warning.
  std::string more_sentences(std::string_view text, const SentenceFile& file,
                             const LineOptions& options) const;
};

}  // namespace needle::data
