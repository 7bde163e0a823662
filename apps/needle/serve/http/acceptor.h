#pragma once

#include <cstddef>
#include <functional>

#include "serve/http/connection.h"

namespace needle::http {

inline constexpr std::size_t kMaxConnections = 512;

// Calls `serve` on a thread for each connection, so one that is kept open and silent holds up no
// other. At the limit, the oldest idle connection makes way for a new one.
//
// When `stop` can be read it closes `listener`, waits for the threads, and returns.
void accept_connections(int listener, int stop, const std::function<void(Connection&)>& serve);

bool is_stopping(int stop);

}  // namespace needle::http
