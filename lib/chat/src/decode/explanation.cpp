#include "decode/explanation.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "needle/formats/text/unicode.h"

namespace needle::chat {
namespace {

// Without the syntax that a token may have after the value's end.
std::string value_part(std::string text) {
  std::size_t end = text.find_first_of(",]}");
  if (text.starts_with('"')) {
    for (end = 1; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
    ++end;
  }
  text.resize(std::min(end, text.size()));
  return text;
}

}  // namespace

Explanation::Explanation(const Tokenizer& tokenizer, const Decoder& decoder,
                         const Json::Array& calls)
    : tokenizer_(tokenizer), choices_(decoder.call_choices()), calls_(calls) {
  if (calls.empty() || !decoder.call_text()) return;
  text_ = *decoder.call_text();
  at_ = text_.find('[') + 1;
  for (std::size_t i = 0; i < calls.size(); ++i) locate(calls[i], i, "");
}

// The text is valid JSON, so its commas and colons say nothing new.
char Explanation::skip_to_token() {
  at_ = text_.find_first_not_of(" \t\r\n,:", at_);
  return text_[at_];
}

void Explanation::skip_scalar() {
  if (text_[at_] != '"') {
    at_ = text_.find_first_of(" \t\r\n,]}", at_);
    return;
  }
  for (++at_; text_[at_] != '"';) at_ += text_[at_] == '\\' ? 2 : 1;
  ++at_;
}

// Walks the text beside the value, whose members are in the text's order but may be renamed.
void Explanation::locate(const Json& value, std::size_t call, const std::string& path) {
  const char first = skip_to_token();
  if (first != '[' && first != '{') {
    const std::size_t begin = at_;
    skip_scalar();
    scalars_.push_back({call, path, &value, begin, at_});
    return;
  }
  ++at_;
  for (std::size_t i = 0; skip_to_token() != (first == '[' ? ']' : '}'); ++i) {
    if (first == '[') {
      locate(value.as_array()[i], call, fmt::format("{}[{}]", path, i));
      continue;
    }
    skip_scalar();
    const auto& [key, inner] = value.as_object()[i];
    const bool is_call = &value == &calls_[call];
    locate(inner, call, is_call ? "" : path.empty() ? key : fmt::format("{}.{}", path, key));
  }
  ++at_;
}

// A number has no closing quote, so the token after it has a say in its value too.
std::span<const TokenChoice> Explanation::choices_in(const Scalar& scalar) const {
  const auto after = [this](std::size_t offset) {
    return std::ranges::upper_bound(choices_, offset, {}, &TokenChoice::offset);
  };
  return {after(scalar.begin) - 1, after(scalar.end - (scalar.value->is_number() ? 0 : 1))};
}

const TokenChoice* Explanation::overruled_in(const Scalar& scalar) const {
  for (const TokenChoice& choice : choices_in(scalar)) {
    if (!choice.refused) continue;
    const std::size_t fork = choice.offset + choice.refused->fitting_bytes;
    const std::string wanted = with_token(scalar, choice, choice.refused->token);
    // A token such as "} may be right as far as the value goes, and wrong after it.
    const std::string_view written = text_.substr(scalar.begin, scalar.end - scalar.begin);
    const bool has_value = wanted.starts_with(written) &&
                           (!scalar.value->is_number() ||
                            wanted.find_first_of("0123456789.", written.size()) != written.size());
    if (fork >= scalar.begin && !has_value) return &choice;
  }
  return nullptr;
}

// The start of the value, had another token been chosen.
std::string Explanation::with_token(const Scalar& scalar, const TokenChoice& choice,
                                    TokenId token) const {
  const std::size_t start = std::min(scalar.begin, choice.offset);
  std::string text(text_.substr(start, choice.offset - start));
  text += tokenizer_.bytes(token);
  return text.erase(0, scalar.begin - start);
}

std::vector<Overrule> Explanation::overrules() const {
  std::vector<Overrule> found;
  for (const Scalar& scalar : scalars_)
    if (const TokenChoice* choice = overruled_in(scalar); choice != nullptr && choice->refused)
      found.push_back({scalar.value,
                       repair_utf8(with_token(scalar, *choice, choice->refused->token)),
                       std::string(text_.substr(scalar.begin, scalar.end - scalar.begin))});
  return found;
}

Json::Array Explanation::json() const {
  Json::Array rows;
  for (const Scalar& scalar : scalars_) {
    const std::span<const TokenChoice> choices = choices_in(scalar);
    const auto alternative = [&](const TokenChoice& choice, TokenId token, float probability) {
      return Json::Object{{"text", value_part(with_token(scalar, choice, token))},
                          {"probability", probability}};
    };
    float probability = 1;
    for (const TokenChoice& choice : choices) probability *= choice.chosen.probability;

    // Those of the token that the model was least sure of.
    const TokenChoice& weakest = *std::ranges::min_element(
        choices, {}, [](const TokenChoice& choice) { return choice.chosen.probability; });
    Json::Array runners_up;
    // Several tokens may spell the same start of a value.
    std::set<std::string> seen{"", value_part(with_token(scalar, weakest, weakest.chosen.token))};
    for (const auto& [token, share] : weakest.runners_up)
      if (seen.insert(value_part(with_token(scalar, weakest, token))).second)
        runners_up.emplace_back(alternative(weakest, token, share));

    Json overruled;
    if (const TokenChoice* choice = overruled_in(scalar); choice != nullptr && choice->refused)
      overruled = alternative(*choice, choice->refused->token, choice->refused->probability);
    rows.emplace_back(Json::Object{{"call", scalar.call},
                                   {"name", calls_[scalar.call].at("name")},
                                   {"argument", scalar.path.empty() ? Json() : Json(scalar.path)},
                                   {"value", *scalar.value},
                                   {"probability", probability},
                                   {"runners_up", std::move(runners_up)},
                                   {"overruled", std::move(overruled)}});
  }
  return rows;
}

}  // namespace needle::chat
