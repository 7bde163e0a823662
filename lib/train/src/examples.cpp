#include "needle/train/examples.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "needle/chat/prompt.h"
#include "needle/grammar/validator.h"
#include "needle/tools/toolbox.h"

namespace needle::train {
namespace {

// The lines that each warning is for.
class Remarks {
 public:
  void add(const std::string& text, std::size_t line) { lines_[text].push_back(line); }

  std::vector<std::string> warnings() const {
    constexpr std::size_t kMostNamed = 10;
    std::vector<std::string> all;
    for (const auto& [text, lines] : lines_) {
      const auto named = std::span(lines).first(std::min(lines.size(), kMostNamed));
      const std::size_t more = lines.size() - named.size();
      all.push_back(fmt::format("line {}{}: {}", fmt::join(named, ", "),
                                more > 0 ? fmt::format(" and {} more", more) : "", text));
    }
    return all;
  }

 private:
  std::map<std::string, std::vector<std::size_t>> lines_;
};

void expect_valid_answers(std::span<const EvalCase> cases) {
  std::string first;
  std::size_t count = 0;
  for (const EvalCase& item : cases) {
    const auto violation = within(fmt::format("line {}", item.line),
                                  [&] { return validate_calls(item.answers, item.tools->tools); });
    if (violation && count++ == 0)
      first = fmt::format("line {}: the answer does not fit its tools: {}", item.line,
                          violation->message);
  }
  if (count > 0)
    fail("{}{}", first, count > 1 ? fmt::format("; nor do {} later ones", count - 1) : "");
}

// Generation 3 is always made to reason first, so without any reasoning it learns an empty one.
std::vector<TokenId> answer_tokens(const LanguageModel& model, const EvalCase& item,
                                   const std::string& calls) {
  const Markers& m = model.markers();
  std::vector<TokenId> tokens = chat::answer_prompt(model, "", calls, item.reasoning).ids;
  if (item.reasoning.empty() && model.geometry().generation == 3)
    tokens.insert(tokens.begin(), {m.think, m.newline, m.think_end, m.newline});
  if (std::ranges::max(tokens) >= model.geometry().logit_count())
    fail("line {}: the answer has a token that the model cannot write", item.line);
  return tokens;
}

Example join(const Conversation::Preview& prompt, std::span<const TokenId> answer) {
  Example example{prompt.ids, prompt.prefix_length, prompt.ids.size()};
  example.tokens.insert(example.tokens.end(), answer.begin(), answer.end());
  return example;
}

}  // namespace

std::vector<const Example*> Dataset::pointers() const {
  std::vector<const Example*> all;
  all.reserve(examples.size());
  for (const Example& example : examples) all.push_back(&example);
  return all;
}

std::size_t Dataset::longest() const {
  std::size_t most = 0;
  for (const Example& example : examples) most = std::max(most, example.tokens.size());
  return most;
}

Dataset Dataset::hold_out(std::size_t count, std::uint64_t seed) {
  const std::vector<std::size_t> places = shuffled(cases.size(), seed, 0);
  Dataset held;
  Dataset kept{.warnings = std::move(warnings)};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Dataset& to = places[i] < count ? held : kept;
    to.cases.push_back(std::move(cases[i]));
    to.examples.push_back(std::move(examples[i]));
  }
  *this = std::move(kept);
  return held;
}

bool offers_dates(std::span<const EvalCase> cases) {
  return std::ranges::any_of(cases, [](const EvalCase& item) {
    return std::ranges::any_of(item.tools->tools, takes_date);
  });
}

Dataset teach_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                      std::size_t max_length) {
  expect_valid_answers(cases);
  max_length = std::min(max_length, engine.model().geometry().max_seq_len);
  ToolCache cache;
  Remarks remarks;
  Dataset set;
  for (const EvalCase& item : cases) {
    const std::string too_long =
        fmt::format("left out, for having more than {} tokens", max_length);
    try {
      const auto conversation = conversation_for(engine, item, options, cache);
      const Conversation::Preview prompt = conversation->preview({item.query}, options.decoding);
      for (const std::string& warning : prompt.warnings) remarks.add(warning, item.line);
      Example example = join(
          prompt,
          answer_tokens(engine.model(), item, conversation->as_shown(Json(item.answers).dump())));
      const auto is_offered = [&](const Json& call) {
        return std::ranges::count(prompt.tools_offered, call.at("name").as_string()) != 0;
      };
      if (example.tokens.size() > max_length) {
        remarks.add(too_long, item.line);
      } else if (!std::ranges::all_of(item.answers, is_offered)) {
        remarks.add("left out, as the prompt would not offer a tool that the answer calls",
                    item.line);
      } else {
        set.cases.push_back(item);
        set.examples.push_back(std::move(example));
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::context_overflow) throw;
      remarks.add(too_long, item.line);
    }
  }
  set.warnings = remarks.warnings();
  return set;
}

Dataset record_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                       std::size_t most_tokens) {
  Remarks remarks;
  Dataset set;
  std::set<std::vector<TokenId>> prefixes;
  std::size_t tokens = 0;
  while (!cases.empty() && tokens < most_tokens) {
    const std::span<const EvalCase> some = cases.first(std::min(cases.size(), Engine::kUsualJobs));
    cases = cases.subspan(some.size());
    std::vector<Conversation::Preview> prompts(some.size());
    std::vector<Reply> replies(some.size());
    answer_all(engine, some, options, [&](std::size_t i, Conversation& conversation, Reply reply) {
      if (!reply.token_ids.empty())
        prompts[i] = conversation.preview({some[i].query}, options.decoding);
      replies[i] = std::move(reply);
    });

    for (std::size_t i = 0; i < some.size(); ++i) {
      if (replies[i].token_ids.empty()) {
        remarks.add("left out: " + replies[i].error, some[i].line);
        continue;
      }
      const Example& example = set.examples.emplace_back(join(prompts[i], replies[i].token_ids));
      set.cases.push_back(some[i]);
      const auto prefix = std::span(example.tokens).first(example.prefix_length);
      tokens += example.tokens.size() -
                (prefixes.emplace(prefix.begin(), prefix.end()).second ? 0 : prefix.size());
    }
  }
  set.warnings = remarks.warnings();
  if (!cases.empty())
    set.warnings.push_back(
        fmt::format("{} requests are used and {} are not, as those fill the limit of {} tokens",
                    set.cases.size(), cases.size(), most_tokens));
  return set;
}

// Not std::shuffle, whose order differs between standard libraries.
std::vector<std::size_t> shuffled(std::size_t count, std::uint64_t seed, std::uint64_t round) {
  std::seed_seq mixed{seed, seed >> 32, round};
  std::mt19937_64 random(mixed);
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (; count > 1; --count) std::swap(order[count - 1], order[random() % count]);
  return order;
}

}  // namespace needle::train
