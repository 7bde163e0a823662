// How work shares an engine. Time is counted in steps and rows, never in seconds.
#include "demo.h"
#include "needle/chat/batch.h"
#include "needle/chat/runtime.h"
#include "needle/tools/toolbox.h"
#include "support/catch.h"

namespace needle::chat {
namespace {

constexpr std::string_view kRequest = "turn on the kitchen light";

std::string long_system_text() {
  std::string text;
  for (int i = 0; i < 150; ++i) text += fmt::format("fact {}. ", i);
  return text;
}

// The prefill that a conversation's turn would wait for.
auto prefill_of(Engine& engine, Conversation& conversation) {
  const Conversation::Preview preview = conversation.preview({"a"}, {});
  return engine.runtime().prefixes.get(std::span(preview.ids).first(preview.prefix_length));
}

TEST_CASE("a long prefix yields to a short request, and is dropped with its last client") {
  Engine engine(test::demo_archive(3));
  const std::shared_ptr<const Toolbox> toolbox = test::demo_toolbox();
  const Reply alone = Conversation(engine, toolbox).ask(kRequest);
  const auto slow = std::make_shared<Conversation>(engine, toolbox, long_system_text());

  Batch batch(engine, Priority::latency);
  std::optional<Reply> beside;
  batch.add(slow, {"a"}, {}, [](const Reply& /*reply*/) { FAIL("it should not get that far"); });
  batch.add(std::make_shared<Conversation>(engine, toolbox), {std::string(kRequest)}, {},
            [&](Reply reply) { beside = std::move(reply); });
  std::size_t steps = 0;
  for (; !beside; ++steps) batch.step();
  CHECK(beside.value_or(Reply()).logprobs == alone.logprobs);
  CHECK(steps <= alone.token_ids.size());
  CHECK(prefill_of(engine, *slow)->sequence().length() == 3 * steps);

  batch.remove(*slow);
  CHECK(prefill_of(engine, *slow)->sequence().length() == 0);
}

TEST_CASE("turns that want one prefix share its reading") {
  Engine engine(test::demo_archive(3), {.pass = {.chunk = 64}});
  Batch batch(engine);
  const auto first = std::make_shared<Conversation>(engine, test::demo_toolbox());
  for (const auto& each : {first, std::make_shared<Conversation>(engine, test::demo_toolbox())})
    batch.add(each, {std::string(kRequest)}, {}, [](const Reply& /*reply*/) {});
  batch.step();
  batch.remove(*first);
  CHECK(prefill_of(engine, *first)->sequence().length() == 64);
}

TEST_CASE("a reply's callback may remove another member, and is called once even if it throws") {
  Engine engine(test::demo_archive(3));
  Batch batch(engine);
  const auto first = std::make_shared<Conversation>(engine, test::demo_toolbox());
  const auto second = std::make_shared<Conversation>(engine, test::demo_toolbox());
  int replies = 0;
  const auto finish = [&] {
    while (batch.size() > 0) batch.step();
  };
  batch.add(first, {std::string(kRequest)}, {}, [&](const Reply&) { batch.remove(*second); });
  batch.add(second, {std::string(kRequest)}, {}, [&](const Reply&) { ++replies; });
  finish();
  CHECK(replies == 0);

  batch.add(second, {std::string(kRequest)}, {},
            [&](const Reply&) { fail("reply {}", ++replies); });
  CHECK_THROWS_WITH(finish(), "reply 1");
  CHECK(replies == 1);
}

TEST_CASE("engines share a loaded model") {
  const std::shared_ptr<const LanguageModel> model = load_model(test::demo_archive(2));
  Engine first(model);
  Engine second(model);
  CHECK(&first.model() == &second.model());
  CHECK(Conversation(first, test::demo_toolbox()).ask(kRequest).logprobs ==
        Conversation(second, test::demo_toolbox()).ask(kRequest).logprobs);
}

TEST_CASE("compiled tools are kept up to their bytes") {
  const auto list = [](char name) {
    return read_tool_text(fmt::format(R"([{{"name":"{}","parameters":{{"a":"string"}}}}])", name));
  };
  ToolCache cache(Toolbox(list('a')).bytes() * 5 / 2);
  const std::shared_ptr<const Toolbox> a = cache.get(list('a'), {});
  const std::shared_ptr<const Toolbox> b = cache.get(list('b'), {});
  CHECK(cache.get(list('a'), {}) == a);
  CHECK(cache.get(list('a'), {.style = ToolStyle::verbatim}) != a);
  CHECK(cache.get(list('b'), {}) != b);
}

}  // namespace
}  // namespace needle::chat
