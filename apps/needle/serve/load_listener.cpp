#include "serve/load_listener.h"

#include <filesystem>

#include <dlfcn.h>

#include "needle/formats/error.h"
#include "needle/kernels/processors.h"

namespace needle::cli::serve {

std::unique_ptr<http::Listener> load_listener() {
  const std::filesystem::path program = kernels::program_path();
  if (program.empty())
    fail("cannot find the HTTP module, as the system does not tell where the program is");
  const std::string path = (program.parent_path() / NEEDLE_HTTP_MODULE).lexically_normal();
  if (std::error_code error; !std::filesystem::exists(path, error))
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
