#pragma once

#include <memory>

#include "needle/formats/io/file.h"
#include "needle/tools/toolbox.h"
#include "support/files.h"

namespace needle::test {

inline Archive demo_archive(int generation) {
  return Archive::open(project_path(fmt::format("apps/demo/gen{}/demo.cact", generation)));
}

inline std::shared_ptr<const Toolbox> demo_toolbox() {
  return std::make_shared<Toolbox>(
      parse_tools(read_text_file(project_path("apps/demo/tools.json"))));
}

}  // namespace needle::test
