// The rules of decoding, on made-up logits.
#include <cmath>

#include "decode/verdict.h"
#include "demo.h"
#include "support/catch.h"

namespace needle::chat {
namespace {

const std::string kTimer = R"({"name":"set_timer","arguments":{"minutes":5}})";
const std::string kOtherTimer = R"({"name":"set_timer","arguments":{"minutes":6}})";

struct Scene {
  int generation = 3;
  bool after_tool_result = false;
  DecodeOptions options;
};

// The reply of a model that wants to write `wish`, a byte or a marker at a time. Where it may not,
// or has no wish left, it likes "a" best, and then the lowest id.
Reply play(std::string_view wish, const Scene& scene = {}) {
  static const LanguageModel models[] = {LanguageModel(test::demo_archive(2)),
                                         LanguageModel(test::demo_archive(3))};
  static const std::shared_ptr<const Toolbox> toolbox = test::demo_toolbox();
  const Offer* offer = &toolbox->everything();
  const LanguageModel& model = models[scene.generation - 2];
  const auto take = [&](std::string_view& text) {
    const std::size_t length = text[0] == '<' ? text.find('>') + 1 : 1;
    const TokenId token =
        model.tokenizer().encode(text.substr(0, length), {.dummy_prefix = false}).front();
    text.remove_prefix(length);
    return token;
  };
  std::vector<TokenId> wished;
  while (!wish.empty()) wished.push_back(take(wish));
  std::string_view filler = "a";
  const TokenId second_best = take(filler);

  const std::size_t budget = scene.options.max_new_tokens;
  model::Sequence sequence(model.model(), {});
  DecodeTask task(sequence, {model.tokenizer().bos()},
                  Decoder(model, &offer->grammar, scene.after_tool_result, scene.options, budget),
                  budget + 1);
  for (std::size_t i = 0; task.decoder().wants_logits(i); ++i) {
    std::vector<float> logits(model.geometry().logit_count(), 0);
    logits[second_best] = 10;
    if (i < wished.size()) logits[wished[i]] = 30;
    task.observe(logits);
  }
  DecodeOptions unguarded = scene.options;  // there is no request to support the calls
  unguarded.guard = Guard::off;
  return judge(model, task, {offer, {}, !scene.after_tool_result, unguarded});
}

std::string block(const std::string& calls) { return "<tool_call>[" + calls + "]</tool_call>"; }

TEST_CASE("generation 2 may open with a call, and generation 3 thinks first") {
  CHECK(play(block(kTimer), {.generation = 2}).text == block(kTimer));
  CHECK(play("<think>b</think>\n" + block(""), {.generation = 2}).reasoning == "b");
  CHECK(play("hello", {.generation = 2}).text.starts_with("<think>ello"));
  CHECK(play(block(kTimer)).text.starts_with("<think>["));
}

TEST_CASE("reasoning has no marker but its end, and a call follows") {
  const Reply reply = play("<think>b<|im_end|><tool_call><think>b</think>xx[]x");
  CHECK(reply.text == "<think>baaab</think>\n" + block(""));
  CHECK(reply.succeeded());
  CHECK(reply.logprobs[2] == Approx(-20));  // the model's own, though its favourite was masked
  CHECK(reply.logprobs.back() == Approx(-30));
}

TEST_CASE("reasoning is closed at half the budget or at 32 tokens left, whichever comes first") {
  const auto [budget, written] =
      GENERATE(table<std::size_t, std::size_t>({{512, 256}, {64, 32}, {50, 18}, {20, 1}}));
  std::string counting;  // which never repeats itself
  for (int i = 0; counting.size() < written - 1; ++i) counting += fmt::format("{},", i);
  counting.resize(written - 1);
  const Reply reply = play("<think>" + counting + "more", {.options = {.max_new_tokens = budget}});
  CHECK(reply.text.starts_with("<think>" + counting + "</think>\n<tool_call>["));
}

TEST_CASE("reasoning that repeats itself is closed early") {
  CHECK(play("").reasoning == std::string(32, 'a'));
  CHECK(play("", {.options = {.guard = Guard::off}}).reasoning == std::string(32, 'a'));
  const std::string phrase = "the quick brown fox, ";
  const Reply twice = play("<think>" + phrase + phrase + "</think>\n" + block(kTimer));
  CHECK(twice.warnings.empty());
  const Reply looped = play("<think>" + phrase + phrase + phrase + phrase);
  CHECK(looped.text.starts_with("<think>" + phrase + phrase + phrase + "</think>"));
  CHECK_THAT(looped.warnings.at(0), mentions("repeat itself"));
}

TEST_CASE("after a tool result the model may think, call or write prose") {
  const Scene scene{.after_tool_result = true};
  const Reply prose = play("<think>b</think>\nDone<|im_end|>", scene);
  CHECK((prose.succeeded() && !prose.has_call_block));
  CHECK(prose.prose == "Done");
  CHECK(play(block(kTimer), scene).calls.size() == 1);
  CHECK(play("<|im_end|>", scene).token_ids.empty());
  CHECK(play("", scene).failure == Failure::truncated);
}

TEST_CASE("the call block cannot close early") {
  const Reply reply = play("<tool_call>[</tool_call>", {.generation = 2});
  CHECK(reply.text == block(""));
}

TEST_CASE("a repeated call is dropped, and ends the list") {
  const std::string two = kTimer + "," + kOtherTimer;
  const Reply reply = play(block(two + "," + kTimer + "," + kTimer), {.generation = 2});
  CHECK(Json(reply.calls).dump() == "[" + two + "]");
  CHECK(reply.text == "<tool_call>[" + two + "," + kTimer);
  REQUIRE(reply.warnings.size() == 1);
  CHECK_THAT(reply.warnings[0], mentions("repeated"));
  CHECK(play(block(two), {.generation = 2}).warnings.empty());
}

TEST_CASE("running out of tokens is never declining, nor a shorter list") {
  const std::string wish = block(kTimer + "," + kOtherTimer);
  const std::size_t whole = play(wish, {.generation = 2}).token_ids.size();
  for (std::size_t budget = 1; budget <= whole; ++budget) {
    const Reply reply = play(wish, {.generation = 2, .options = {.max_new_tokens = budget}});
    CAPTURE(budget);
    CHECK(reply.failure == (budget < whole ? Failure::truncated : Failure::none));
    CHECK(reply.calls.size() == (budget < whole ? 0 : 2));
    CHECK(reply.ran_out_of_tokens == (budget < whole));
  }
}

TEST_CASE("without the grammar, only calls that parse and validate are returned") {
  const Scene free{.options = {.grammar = false}};
  for (const std::string& wish :
       {block("{"), block("1"), block(R"({"name":"fly","arguments":{}})"),
        block(kTimer + R"(,{"name":"set_timer","arguments":{"minutes":0}})"),
        "<tool_call>" + kTimer + "</tool_call>", "<tool_call>[" + kTimer + "]"}) {
    const Reply reply = play(wish + "<|im_end|>", free);
    CHECK(reply.text == wish);
    CHECK(reply.failure == Failure::malformed);
    CHECK(reply.calls.empty());
  }
  CHECK(play(block(" " + kTimer) + "<|im_end|>", free).calls.size() == 1);
  CHECK_FALSE(play("hello<|im_end|>", free).has_call_block);
}

TEST_CASE("confidence is among the allowed tokens, and only inside the call") {
  // Reasoning and the opening bracket are written against the model's wish. Only the bracket
  // counts, and it shares its place with the few tokens that start a list.
  CHECK(play("<think><think></think>\n" + block(kTimer)).confidence.value_or(0) == Approx(1));
  const double forced = play("<tool_call>x]", {.generation = 2}).confidence.value_or(0);
  CHECK(forced <= 0.5);
  CHECK(1 / forced == Approx(std::round(1 / forced)));
}

}  // namespace
}  // namespace needle::chat
