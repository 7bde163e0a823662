// How work shares an engine. Time is counted in steps and rows, never in seconds.
#include <algorithm>
#include <list>

#include "demo.h"
#include "needle/chat/batch.h"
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

// A turn of a conversation of its own, which notes when it ends.
struct Client {
  Client(Engine& engine, std::string system)
      : conversation(engine, test::demo_toolbox(), std::move(system)),
        job(conversation.start({std::string(kRequest)}, {},
                               [this](Reply answer) { reply = std::move(answer); })) {
    engine.submit(job);
  }

  Conversation conversation;
  std::shared_ptr<Job> job;
  std::optional<Reply> reply;
};

std::size_t steps_until_answered(Engine& engine, const Client& client) {
  std::size_t steps = 0;
  for (; !client.reply; ++steps) engine.step(Priority::latency);
  return steps;
}

TEST_CASE("a short request takes as many steps beside any number of long ones as alone", "[slow]") {
  Engine engine(test::demo_archive(3));
  const Reply alone = Conversation(engine, test::demo_toolbox()).ask(kRequest);
  Client lone(engine, "");
  const std::size_t steps_alone = steps_until_answered(engine, lone);

  std::list<Client> slow;
  for (int i = GENERATE(1, 15, 16, 60); i > 0; --i)
    slow.emplace_back(engine, fmt::format("{} {}", i, long_system_text()));
  engine.step(Priority::latency);
  Client beside(engine, "");
  CHECK(steps_until_answered(engine, beside) == steps_alone);
  CHECK(beside.reply->logprobs == alone.logprobs);
  CHECK(std::ranges::none_of(slow, [](const Client& each) { return each.reply.has_value(); }));
}

TEST_CASE("a short request overtakes any number of long answers, which all end as they would",
          "[slow]") {
  Engine engine(Archive::open(test::project_path("test/data/cases/gen3-plain.cact")));
  std::vector<std::vector<TokenId>> answers;
  const auto submit = [&](std::size_t tokens) {
    engine.submit(Conversation(engine, nullptr)
                      .start({"a"}, {.max_new_tokens = tokens},
                             [&](const Reply& reply) { answers.push_back(reply.token_ids); }));
  };
  constexpr std::size_t kLong = 100;
  for (std::size_t i = 0; i < kLong; ++i) submit(60);
  for (int i = 0; i < 40; ++i) engine.step(Priority::latency);
  submit(2);
  std::size_t steps = 0;
  for (; answers.empty(); ++steps) engine.step(Priority::latency);
  CHECK(answers[0].size() == 2);
  CHECK(steps <= 12);
  while (!engine.is_idle()) engine.step(Priority::latency);
  CHECK(std::ranges::count(answers, answers.back()) == kLong);
}

TEST_CASE("a long request is answered though short ones never stop coming", "[slow]") {
  Engine engine(test::demo_archive(3));
  Conversation(engine, test::demo_toolbox()).warm_up();
  std::list<Client> quick;
  const auto step = [&] {
    quick.remove_if([](const Client& each) { return each.reply.has_value(); });
    while (quick.size() < Engine::kUsualJobs + 2) quick.emplace_back(engine, "");
    engine.step(Priority::latency);
  };
  step();
  Client slow(engine, long_system_text());
  for (int steps = 0; steps < 200 && !slow.reply; ++steps) step();
  CHECK(slow.reply.has_value());
}

TEST_CASE("turns that want one prefix share its reading, which ends with the last of them",
          "[slow]") {
  Engine engine(test::demo_archive(3), {.pass = {.chunk = 64}});
  const auto steps_after = [&](const std::string& system, bool overlaps) {
    std::optional<Client> first(std::in_place, engine, system);
    for (int i = 0; i < 5; ++i) engine.step(Priority::latency);
    if (!overlaps) {
      engine.cancel(*first->job);
      first.reset();
    }
    Client second(engine, system);
    engine.step(Priority::latency);
    if (first) engine.cancel(*first->job);
    return steps_until_answered(engine, second);
  };
  const std::string system = long_system_text();
  CHECK(steps_after("a" + system, true) < steps_after("b" + system, false));
}

TEST_CASE("an embedding is read a pass at a time, so that it can be given up") {
  Engine engine(Archive::open(test::project_path("test/data/cases/gen3-plain.cact")),
                {.pass = {.chunk = 8}});
  const std::vector<std::string> texts(20, std::string(kRequest));
  const std::shared_ptr<Job> job =
      engine.embedding(texts, [](const Embeddings&) { FAIL("it should not get that far"); });
  int asked = 0;
  job->is_abandoned = [&] { return ++asked == 3; };
  engine.run(job);
  CHECK(asked == 3);
  CHECK(engine.is_idle());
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
