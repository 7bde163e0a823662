#pragma once

#include <memory>

#include "serve/http/interface.h"

namespace needle::cli::serve {

// Loads the HTTP module, which is found from where the program lies. An Error says what is missing.
std::unique_ptr<http::Listener> load_listener();

}  // namespace needle::cli::serve
