// How the model came to each value in its calls.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/decoder.h"

namespace needle::chat {

// The tokens of a call block, matched with the values that they spell.
class Explanation {
 public:
  // `calls` is what the answer's call block parses as, under the caller's names. The arguments
  // outlive this.
  Explanation(const Tokenizer& tokenizer, const Decoder& decoder, const Json::Array& calls);

  std::vector<Overrule> overrules() const;

  // As docs/commands.md has it.
  Json::Array json() const;

 private:
  // A tool's name, or a string, number, boolean or null in its arguments.
  struct Scalar {
    std::size_t call;
    std::string path;  // empty for the name
    const Json* value;
    std::size_t begin;  // in text_
    std::size_t end;
  };

  void locate(const Json& value, std::size_t call, const std::string& path);
  char skip_to_token();
  void skip_scalar();
  std::span<const TokenChoice> choices_in(const Scalar& scalar) const;
  const TokenChoice* overruled_in(const Scalar& scalar) const;
  std::string with_token(const Scalar& scalar, const TokenChoice& choice, TokenId token) const;

  const Tokenizer& tokenizer_;
  std::span<const TokenChoice> choices_;
  const Json::Array& calls_;
  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<Scalar> scalars_;
};

}  // namespace needle::chat
