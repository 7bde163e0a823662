#pragma once

#include <memory>
#include <span>
#include <string>

namespace needle {

namespace grammar {
struct TokenIndex;
}

// A model's tokens, arranged for finding those that a grammar allows. Constant, and cheap to copy.
class TokenTrie {
 public:
  // tokens[id] is what the token writes. One that writes nothing, such as a marker, is never
  // allowed.
  explicit TokenTrie(std::span<const std::string> tokens);

 private:
  friend class Matcher;
  std::shared_ptr<const grammar::TokenIndex> index_;
};

}  // namespace needle
