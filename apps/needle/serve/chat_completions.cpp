#include "serve/chat_response.h"
#include "serve/openai.h"

namespace needle::cli::serve {
namespace {

// The request outlives the work.
Work work_for(const ChatRequest& request) {
  return [&request](Engine& engine) {
    auto conversation = std::make_shared<Conversation>(engine, request.toolbox, request.system);
    for (const ChatHistory::Answered& turn : request.history.turns)
      conversation->remember(turn.input, turn.prose, turn.calls, turn.reasoning);
    return Turn{std::move(conversation), request.history.input, request.decoding};
  };
}

class ChatStream final : public http::EventSource {
 public:
  ChatStream(Backend& backend, Backend::Place place, ChatRequest request)
      : backend_(backend),
        place_(std::move(place)),
        request_(std::move(request)),
        response_(request_, backend.model_name()),
        ready_(response_.first_event()),
        job_(backend.scheduler(), work_for(request_), Job::Report::text) {}

  // Until the turn has begun, a refusal can still have its own status.
  void await_start(const http::Exchange& exchange) {
    while (!collect()) expect_client(exchange);
  }

  std::optional<std::string_view> next() noexcept override {
    if (ready_.empty() && !place_) return std::nullopt;
    try {
      if (ready_.empty()) collect();
    } catch (...) {
      ready_ += event_of(HttpError::current().in_openai_shape());
      place_.reset();
    }
    return sent_ = std::exchange(ready_, {});
  }

 private:
  // Returns whether the turn has begun.
  bool collect() {
    Job::Progress progress = job_.wait();
    for (const Job::Piece& piece : progress.pieces) ready_ += response_.text_event(piece);
    if (!progress.reply) return progress.has_begun;
    expect_answer(*progress.reply);
    backend_.add_warnings(*request_.toolbox, *progress.reply);
    ready_ += response_.last_events(*progress.reply);
    place_.reset();
    return true;
  }

  Backend& backend_;
  Backend::Place place_;  // given up with the last event
  ChatRequest request_;
  ChatResponse response_;
  std::string ready_;
  std::string sent_;
  Job job_;  // last, as its work reads the request
};

}  // namespace

void chat_completions(Backend& backend, http::Exchange& exchange, const Json& body) {
  Backend::Place place = backend.take_place();
  ChatRequest request = read_chat_request(backend, body);
  if (request.streams) {
    auto stream = std::make_unique<ChatStream>(backend, std::move(place), std::move(request));
    stream->await_start(exchange);
    return exchange.respond(stream.release());
  }
  Reply reply = backend.run(exchange, work_for(request));
  expect_answer(reply);
  backend.add_warnings(*request.toolbox, reply);
  exchange.respond(200, ChatResponse(request, backend.model_name()).whole(reply).dump());
}

}  // namespace needle::cli::serve
