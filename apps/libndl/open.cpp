// Apart from model.cpp, because WebAssembly has no files.
#include "demo.h"
#include "model.h"
#include "needle/hub/model_store.h"

namespace needle::ndl {
namespace {

Archive archive_named(std::string_view name) {
  if (name == demo::kName) return Archive::parse(demo::archive());
  const std::optional<std::filesystem::path> path = find_model(name);
  if (!path) fail("{0} has not been pulled; run `needle pull {0}`", name);
  return Archive::open(*path);
}

}  // namespace
}  // namespace needle::ndl

using namespace needle;
using namespace needle::ndl;

ndl_status ndl_model_open(const char* name, const char* options, ndl_model** model, char** error) {
  return guarded(error, [&] {
    ndl_model*& result = result_at(model, "model");
    const Archive archive = archive_named(not_null(name, "name"));
    result = new_model(archive, read_options(options, read_model_options));
    if (name == demo::kName) result->loaded->warning_about = demo::warning_about;
  });
}
