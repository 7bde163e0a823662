// The bodies of OpenAI's chat completions, Responses and embeddings APIs, in the engine's terms.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "needle/api/messages.h"
#include "needle/api/settings.h"

namespace needle::api {

// What a request gets unless it says otherwise.
struct Defaults {
  std::shared_ptr<const Toolbox> toolbox;
  std::string system;
  DecodeOptions decoding;
  ToolboxOptions toolbox_options;  // for the tools that a request brings
  std::optional<std::string> decline_text;
  bool overrides_client = false;  // this system text and this sampling hold, whatever it says

  std::string system_for(std::optional<std::string> wanted) const {
    return wanted && !overrides_client ? *std::move(wanted) : system;
  }
  DecodeOptions decoding_for(DecodeOptions wanted) const {
    if (overrides_client) wanted.sampling = decoding.sampling;
    return wanted;
  }
};

inline constexpr const char* kUsualDeclineText = "I can't do that with the tools that I have.";

struct ChatRequest {
  Messages history;
  const char* history_key;  // in the body
  std::string decline_text;
  std::string system;
  WantedTools tools;
  const char* tools_key = "tools";  // in the body, to blame if they cannot be compiled
  DecodeOptions decoding;
  // The tool that stands for the response format. The arguments of a call to it are the content.
  std::optional<std::string> format_tool;
  bool wants_logprobs = false;
  bool streams = false;
  bool streams_usage = false;
  Json::Object echo;                // parameters that the response repeats
  std::vector<std::string> unread;  // parameters that have no effect

  void note_unread(const Fields& object);
};

// A parameter is a FieldError only if an answer without it would mislead.
ChatRequest read_chat_request(const Defaults& defaults, const Json& json);
ChatRequest read_responses_request(const Defaults& defaults, const Json& json);

// A reply in one API's shape: whole, or as server-sent events. Calls come last and whole, because
// only a finished list can be judged.
class Response {
 public:
  virtual ~Response() = default;

  virtual Json whole(const Reply& reply) = 0;
  virtual std::string text_events(Part part, std::string_view text) = 0;
  virtual std::string last_events(const Reply& reply) = 0;
};

std::unique_ptr<Response> chat_response(std::shared_ptr<const ChatRequest> request,
                                        std::string model_name, const LanguageModel& model);
std::unique_ptr<Response> item_response(std::shared_ptr<const ChatRequest> request,
                                        std::string model_name, const LanguageModel& model);

// One server-sent event.
inline std::string event_of(const Json& data) { return "data: " + data.dump() + "\n\n"; }

}  // namespace needle::api
