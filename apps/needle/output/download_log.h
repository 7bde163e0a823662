#pragma once

#include <optional>
#include <string>

#include <spdlog/spdlog.h>

#include "needle/hub/download.h"
#include "output/console.h"

namespace needle::cli {

// Shows downloads on stderr: a bar while there is progress, and messages on lines of their own.
class DownloadLog {
 public:
  // They refer to this object.
  hub::DownloadEvents events() {
    const auto log_at = [this](spdlog::level::level_enum level) {
      return [this, level](const std::string& text) {
        bar_.reset();
        spdlog::log(level, "{}", text);
      };
    };
    return {.progress =
                [this](double fraction) {
                  (bar_ ? *bar_ : bar_.emplace("Downloading")).show(fraction);
                },
            .detail = log_at(spdlog::level::debug),
            .status = log_at(spdlog::level::info),
            .warning = log_at(spdlog::level::warn)};
  }

 private:
  std::optional<ProgressBar> bar_;
};

}  // namespace needle::cli
