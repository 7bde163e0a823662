#include <algorithm>

#include "serve/fields.h"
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

}  // namespace

void embeddings(Backend& backend, http::Exchange& exchange, const Json& body) {
  const Backend::Place place = backend.take_place();
  Fields fields(body);
  const std::vector<std::string> texts = fields.require("input", texts_in);
  const std::optional<std::size_t> dimensions = fields.count("dimensions", 1);
  const std::string format = fields.optional_text("encoding_format").value_or("float");
  if (format != "float" && format != "base64")
    fields.refuse("encoding_format",
                  fmt::format("found '{:.60}'; expected float or base64", format));
  for (const char* label : {"model", "user"}) fields.find(label);
  fields.refuse_unread();

  const LanguageModel& model = backend.language_model();
  Json::Array data;
  std::size_t tokens = 0;
  // A job for each text lets other requests in between.
  for (const std::string& text : texts) {
    if (!data.empty()) expect_client(exchange);
    std::vector<float> vector;
    backend.run(exchange, [&](Engine& engine) {
      vector = engine.embed(text);
      return std::nullopt;
    });
    if (dimensions && dimensions != vector.size())
      fields.refuse("dimensions", fmt::format("found {}; this model's vectors have {}", *dimensions,
                                              vector.size()));
    tokens += plain_prompt(model.tokenizer(), model.geometry().max_seq_len, text, false).ids.size();
    data.emplace_back(
        Json::Object{{"object", "embedding"},
                     {"index", data.size()},
                     {"embedding", format == "float" ? Json(vector)
                                                     : Json(base64(bytes_of(std::span(vector))))}});
  }
  Json response = Json::Object{{"object", "list"}, {"model", backend.model_name()}};
  response.set("data", std::move(data));
  response.set("usage", Json::Object{{"prompt_tokens", tokens}, {"total_tokens", tokens}});
  exchange.respond(200, response.dump());
}

}  // namespace needle::cli::serve
