#include "load_listener.h"

#include <filesystem>

#include <dlfcn.h>

#include "needle/formats/error.h"

namespace needle::cli::serve {

std::unique_ptr<http::Listener> load_listener() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) fail("cannot find the HTTP module: /proc/self/exe: {}", error.message());
  const std::string path = (program.parent_path() / NEEDLE_HTTP_MODULE).lexically_normal();
  if (!std::filesystem::exists(path, error))
    fail(
        "{}: the HTTP module is missing; `needle serve` needs it there, so install the whole "
        "package, or link to the program rather than copying it",
        path);

  void* module = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) fail("{}: cannot load the HTTP module: {}", path, ::dlerror());
  auto* const make =
      reinterpret_cast<http::NewListener*>(::dlsym(module, http::kNewListenerSymbol));
  std::unique_ptr<http::Listener> listener(make != nullptr ? make(NEEDLE_VERSION) : nullptr);
  if (!listener)
    fail("{}: is not the HTTP module of needle {}; install the two together", path, NEEDLE_VERSION);
  return listener;
}

}  // namespace needle::cli::serve
