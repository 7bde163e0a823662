// The rules, on vocabularies small enough to work by hand. test/cli compares with SentencePiece.
#include "needle/text/tokenizer.h"

#include <deque>

#include "support/catch.h"

namespace needle {
namespace {

using Texts = std::vector<std::string_view>;

// Earlier pieces have higher scores, unless `tied`.
Tokenizer make(const Texts& joined, const Texts& markers = {}, bool dummy_prefix = false,
               bool tied = false) {
  using enum PieceType;
  Vocabulary vocabulary{.pieces = {{"<pad>", 0, control},
                                   {"</s>", 0, control},
                                   {"<s>", 0, control},
                                   {"<unk>", 0, unknown}},
                        .dummy_prefix = dummy_prefix};
  std::deque<std::string> spellings;
  for (int value = 0; value < 256; ++value)
    vocabulary.pieces.push_back(
        {spellings.emplace_back(fmt::format("<0x{:02X}>", value)), 0, byte});
  for (const std::string_view text : markers) vocabulary.pieces.push_back({text, 0, marker});
  for (const std::string_view text : joined)
    vocabulary.pieces.push_back({text, tied ? 0 : -static_cast<float>(vocabulary.pieces.size())});
  return Tokenizer(Blob::owning(make_tokenizer_blob(vocabulary)));
}

std::string split(const Tokenizer& tokenizer, std::string_view text, EncodeOptions options = {}) {
  std::string pieces;
  for (const TokenId id : tokenizer.encode(text, options))
    pieces.append(tokenizer.vocabulary().pieces[id].text).append("|");
  return pieces;
}

TEST_CASE("the best pair joins first, and the leftmost on a tie") {
  CHECK(split(make({"bc", "ab", "a", "b", "c"}), "abc") == "a|bc|");
  CHECK(split(make({"bc", "ab", "a", "b", "c"}, {}, false, true), "abc") == "ab|c|");
  CHECK(split(make({"aa", "aaaa", "a"}), "aaaaaaa") == "aaaa|aa|a|");
  CHECK(split(make({"abc", "a", "b", "c"}), "abc") == "a|b|c|");
}

TEST_CASE("the longest marker wins, and no piece spans one") {
  const Tokenizer tokenizer = make({"a<", "a", "<", ">", "b"}, {"<a>", "<a>b"});
  CHECK(split(tokenizer, "a<a>b<a><a") == "a|<a>b|<a>|<|a|");
  CHECK(split(tokenizer, "a<a>", {.markers = false}) == "a<|a|>|");
  CHECK(tokenizer.find_marker("<a>") == 260U);
  CHECK_FALSE(tokenizer.find_marker("<a>c"));
}

TEST_CASE("the dummy prefix comes and goes") {
  const Tokenizer tokenizer = make({"▁a", "▁", "a"}, {}, true);
  CHECK(split(tokenizer, "").empty());
  CHECK(split(tokenizer, "a  a") == "▁a|▁|▁a|");
  CHECK(split(tokenizer, "a", {.dummy_prefix = false}) == "a|");
  CHECK(tokenizer.decode(tokenizer.encode(" a")) == " a");
  CHECK(tokenizer.decode(tokenizer.encode("a"), false) == " a");
}

TEST_CASE("what is no piece becomes bytes, and comes back") {
  const Tokenizer tokenizer = make({"a", "▁"});
  CHECK(split(tokenizer, "é\xFF") == "<0xC3>|<0xA9>|<0xFF>|");
  const std::string text("<s>\0\xE2\x96 a\n", 9);
  std::vector<TokenId> ids = tokenizer.encode(text);
  ids.insert(ids.end(), {0, 1, 2, 3, 9999});
  CHECK(tokenizer.decode(ids) == text);
}

TEST_CASE("a run of a million characters that all could join") {
  CHECK(make({"aa", "aaaa", "a"}).encode(std::string(1'000'000, 'a')).size() == 250'000);
}

TEST_CASE("a bad vocabulary is refused") {
  CHECK_THROWS_WITH(make({"a", "a"}), mentions("pieces 260 and 261"));
  CHECK_THROWS_WITH(make({}, {"<a>", "<a>"}), mentions("are the same"));
  const Bytes blob = make_tokenizer_blob(make({"a"}).vocabulary());
  for (std::size_t kept = 0; kept < blob.size(); kept += 7)
    CHECK_THROWS_AS(Tokenizer({ByteSpan(blob).first(kept), nullptr}), Error);
}

}  // namespace
}  // namespace needle
