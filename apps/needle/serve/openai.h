// The routes of OpenAI's API that run the model.
#pragma once

#include "serve/backend.h"

namespace needle::cli::serve {

void chat_completions(Backend& backend, const Respond& respond, const Json& body);
void responses(Backend& backend, const Respond& respond, const Json& body);
void embeddings(Backend& backend, const Respond& respond, const Json& body);

}  // namespace needle::cli::serve
