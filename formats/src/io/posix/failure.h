#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "needle/formats/error.h"

namespace needle::io {

[[noreturn]] inline void fail_to(std::string_view action) {
  fail("cannot {}: {}", action, std::generic_category().message(errno));
}

}  // namespace needle::io
