#include "grammar/support.h"

#include <algorithm>

#include "needle/formats/io/file.h"
#include "needle/formats/text/sentencepiece.h"
#include "support/files.h"

namespace needle::test {
namespace {

Tokenizer load_tokenizer(std::string_view name) {
  const Blob file = map_file(project_path("test/data/tokenizers") / name);
  return Tokenizer(Blob::owning(make_tokenizer_blob(parse_sentencepiece(file.bytes).vocabulary)));
}

std::vector<std::string> bytes_of(const Tokenizer& tokenizer,
                                  const std::vector<std::string>& extra) {
  std::vector<std::string> bytes;
  for (TokenId id = 0; id < tokenizer.size(); ++id)
    bytes.emplace_back(tokenizer.type(id) == PieceType::marker ? "" : tokenizer.bytes(id));
  bytes.insert(bytes.end(), extra.begin(), extra.end());
  return bytes;
}

}  // namespace

bool writes(const Grammar& grammar, std::string_view text) {
  Matcher matcher(grammar);
  return matcher.accept(text) && matcher.is_complete();
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    words.emplace_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string out;
  for (std::size_t i = 0; i < times; ++i) out += text;
  return out;
}

Tokens::Tokens(std::string_view name, const std::vector<std::string>& extra)
    : tokenizer(load_tokenizer(name)), bytes(bytes_of(tokenizer, extra)), trie(bytes) {
  for (std::size_t id = 0; id < bytes.size(); ++id)
    if (bytes[id].find_first_of("\"]}@:") != std::string::npos) closers.push_back(id);
}

Walk random_walk(const Grammar& grammar, const Tokens& tokens, std::mt19937& random,
                 std::size_t steps) {
  Matcher matcher(grammar);
  TokenMask mask;
  std::vector<std::size_t> options;
  for (std::size_t step = 0; step < steps; ++step) {
    matcher.fill_allowed(tokens.trie, mask);
    if (matcher.is_complete() && (mask.count() == 0 || random() % 4 == 0)) break;
    options.clear();
    if (random() % 4 == 0)
      std::ranges::copy_if(tokens.closers, std::back_inserter(options),
                           [&](std::size_t id) { return mask.contains(id); });
    // Where most tokens are allowed, a guess is quicker than a list.
    if (const std::size_t guess = random() % tokens.bytes.size();
        options.empty() && mask.contains(guess))
      options.push_back(guess);
    if (options.empty()) mask.for_each([&](std::size_t id) { options.push_back(id); });
    if (options.empty() || !matcher.accept(tokens.bytes[options[random() % options.size()]]))
      return {.text = std::string(matcher.text()), .is_stuck = true};
  }
  return {std::string(matcher.text()), matcher.is_complete()};
}

}  // namespace needle::test
