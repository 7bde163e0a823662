// The compiled part of spdlog. Distributions ship it only as a shared library, which the program
// must not need, and as headers it would be compiled again in every unit.
#define SPDLOG_DISABLE_DEFAULT_LOGGER  // main() sets the program's own

#include <mutex>

#include <spdlog/spdlog.h>

// These need the declarations above.
#include <spdlog/common-inl.h>
#include <spdlog/details/backtracer-inl.h>
#include <spdlog/details/log_msg-inl.h>
#include <spdlog/details/log_msg_buffer-inl.h>
#include <spdlog/details/os-inl.h>
#include <spdlog/details/periodic_worker-inl.h>
#include <spdlog/details/registry-inl.h>
#include <spdlog/logger-inl.h>
#include <spdlog/pattern_formatter-inl.h>
#include <spdlog/sinks/base_sink-inl.h>
#include <spdlog/sinks/sink-inl.h>
#include <spdlog/spdlog-inl.h>

template class spdlog::sinks::base_sink<std::mutex>;
