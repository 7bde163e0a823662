// Apart from model.cpp, because WebAssembly has no files.
#include "model.h"
#include "needle/hub/model_store.h"

ndl_status ndl_model_open(const char* name, const char* options, ndl_model** model, char** error) {
  namespace ndl = needle::ndl;
  return ndl::guarded(error, [&] {
    ndl_model*& result = ndl::result_at(model, "model");
    const auto path = needle::find_model(ndl::not_null(name, "name"));
    if (!path) needle::fail("{0} has not been pulled; run `needle pull {0}`", name);
    result = ndl::new_model(needle::Archive::open(*path),
                            ndl::read_options(options, ndl::read_model_options));
  });
}
