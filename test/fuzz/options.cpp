// The C interface's options.
#include "fuzz/target.h"
#include "needle/formats/io/file.h"
#include "needle/ndl.h"
#include "support/files.h"

namespace needle::fuzz {
namespace {

ndl_model* demo_model() {
  static ndl_model* const model = [] {
    ndl_model* opened = nullptr;
    ndl_model_open(test::project_path("apps/demo/gen3/demo.cact").c_str(), nullptr, &opened,
                   nullptr);
    return opened;
  }();
  return model;
}

void run_options(const Blob& input) {
  const std::string text(text_of(input.bytes));
  ndl_conversation* conversation = nullptr;
  char* error = nullptr;
  const ndl_status status = ndl_conversation_new(demo_model(), text.c_str(), &conversation, &error);
  require(status == NDL_OK || status == NDL_BAD_OPTIONS || status == NDL_BAD_TOOLS,
          "the options or the tools are blamed", text);
  require((status == NDL_OK) == (error == nullptr), "a failure has a message", text);
  ndl_free(error);
  ndl_conversation_free(conversation);
}

Seeds options_seeds() {
  return {
      R"({"tools":[{"name":"f","parameters":{"a":"int"}}],"system":"s","tool_style":"vendor","max_tools":2})",
      R"({"schema":"{\"type\":\"object\"}","local_times":true,"guard":"strict","think":"off","explain":true})",
      R"({"raw":true,"temperature":0.5,"top_k":3,"top_p":0.9,"seed":-1,"max_new_tokens":9,"min_confidence":0})"};
}

}  // namespace

const Target kOptions{"options", run_options, options_seeds};

}  // namespace needle::fuzz
