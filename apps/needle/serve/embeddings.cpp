#include <algorithm>

#include "needle/chat/runtime.h"
#include "serve/openai.h"

namespace needle::cli::serve {
namespace {

constexpr std::size_t kMaxInputs = 2048;

std::string base64(ByteSpan bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - first);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < count; ++i)
      group |= std::uint32_t{bytes[first + i]} << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

// Token ids are refused with any other number, since a client's are those of another tokenizer.
std::vector<std::string> texts_in(const Json& input) {
  if (!input.is_array()) return {input.as_string()};
  check_range("the number of texts", input.as_array().size(), 1, kMaxInputs);
  std::vector<std::string> texts;
  for (const Json& text : input.as_array()) texts.push_back(text.as_string());
  return texts;
}

struct EmbeddingRequest {
  std::vector<std::string> texts;
  std::optional<std::size_t> dimensions;
  bool is_base64;
};

// Embeds the texts one after another, and responds.
class EmbeddingJob final : public chat::Job {
 public:
  EmbeddingJob(const chat::Embedder& embedder, EmbeddingRequest request, std::string model,
               Respond respond)
      : embedder_(embedder),
        request_(std::move(request)),
        model_(std::move(model)),
        respond_(std::move(respond)) {}

  chat::Task* next_task() override {
    if (request_.dimensions && request_.dimensions != embedder_.size())
      throw chat::FieldError(fmt::format("dimensions: found {}; this model's vectors have {}",
                                         *request_.dimensions, embedder_.size()),
                             "dimensions", "bad_request");
    if (current_ && current_->is_finished()) add_vector();
    if (data_.size() == request_.texts.size()) {
      respond();
      return nullptr;
    }
    if (!current_) current_ = embedder_.embed(request_.texts[data_.size()]);
    return current_.get();
  }

  void refuse(const Error& /*error*/) override {
    respond_->fail(HttpError::of(std::current_exception()));
  }

 private:
  void add_vector() {
    const std::vector<float>& vector = current_->value();
    data_.emplace_back(
        Json::Object{{"object", "embedding"},
                     {"index", data_.size()},
                     {"embedding", request_.is_base64 ? Json(base64(bytes_of(std::span(vector))))
                                                      : Json(vector)}});
    tokens_ += current_->tokens_computed();
    current_.reset();
  }

  void respond() {
    Json response = Json::Object{{"object", "list"}, {"model", model_}};
    response.set("data", std::move(data_));
    response.set("usage", Json::Object{{"prompt_tokens", tokens_}, {"total_tokens", tokens_}});
    if (!respond_->warnings().empty())
      response.set("needle", Json::Object{{"warnings", respond_->warnings()}});
    respond_->send(response);
  }

  const chat::Embedder& embedder_;
  EmbeddingRequest request_;
  std::string model_;
  Respond respond_;
  std::shared_ptr<chat::Embedding> current_;
  Json::Array data_;
  std::size_t tokens_ = 0;
};

}  // namespace

void embeddings(Backend& backend, const Respond& respond, const Json& body) {
  Fields fields(body);
  EmbeddingRequest request{fields.require("input", texts_in), fields.count("dimensions", 1)};
  const std::string format = fields.optional_text("encoding_format").value_or("float");
  if (format != "float" && format != "base64")
    fields.refuse("encoding_format",
                  fmt::format("found '{:.60}'; expected float or base64", format));
  request.is_base64 = format == "base64";
  for (const char* label : {"model", "user"}) fields.find(label);
  respond->warn_of_unread(fields.unread());

  backend.submit(respond, [respond, request, model = backend.model_name()](Engine& engine) {
    return std::make_unique<EmbeddingJob>(engine.runtime().embedder, request, model, respond);
  });
}

}  // namespace needle::cli::serve
