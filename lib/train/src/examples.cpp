#include "needle/train/examples.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "needle/chat/prompt.h"
#include "needle/tools/toolbox.h"

namespace needle::train {
namespace {

// After a request the model may only call, and generation 3 is made to reason first, so without any
// reasoning it learns an empty one. After results it replies, or declines if it has nothing to say.
std::vector<TokenId> answer_tokens(const LanguageModel& model, const EvalCase& item,
                                   const std::string& calls) {
  const Markers& m = model.markers();
  const std::string_view prose = item.follows_results ? item.prose : std::string_view();
  const bool is_reply = !prose.empty() && item.answers.empty();
  std::vector<TokenId> tokens =
      chat::answer_prompt(model, prose, is_reply ? std::string_view() : calls, item.reasoning).ids;
  if (item.reasoning.empty() && !item.follows_results && model.geometry().generation == 3)
    tokens.insert(tokens.begin(), {m.think, m.newline, m.think_end, m.newline});
  if (std::ranges::max(tokens) >= model.geometry().logit_count())
    fail("line {}: the answer has a token that the model cannot write", item.line);
  return tokens;
}

void add_answer(Example& example, std::span<const TokenId> answer) {
  example.answers.push_back({example.tokens.size(), example.tokens.size() + answer.size()});
  example.tokens.insert(example.tokens.end(), answer.begin(), answer.end());
}

std::span<const TokenId> prefix_of(const Example& example) {
  return std::span(example.tokens).first(example.prefix_length);
}

class ExampleWriter {
 public:
  ExampleWriter(Engine& engine, const EvalOptions& options, std::size_t max_length)
      : engine_(engine),
        options_(options),
        max_length_(std::min(max_length, engine.model().geometry().max_seq_len)) {}

  Dataset teach(std::span<const EvalCase> cases) {
    for (const Row row : rows_of(cases)) {
      const std::size_t before = set_.examples.size();
      bool continues = false;
      for (const EvalCase& item : row) {
        try {
          continues = item.is_trained && add(item, continues);
        } catch (const Error& error) {
          if (error.kind() != Error::Kind::context_overflow) throw;
          continues = leave_out_as_long(item);
        }
      }
      if (set_.examples.size() > before) ++set_.lines;
    }
    set_.warnings = remarks_.warnings();
    return std::move(set_);
  }

 private:
  // If the last example ends with the turn before, and has the same tools, this turn is added to
  // it, so that the earlier ones are read once. Returns whether it is trained.
  bool add(const EvalCase& item, bool continues) {
    const auto conversation = conversation_for(engine_, item, options_, cache_);
    Conversation::Preview prompt = conversation->preview(input_of(item), options_.decoding);
    for (const std::string& warning : prompt.warnings) remarks_.add(warning, item.line);
    for (const Json& call : item.answers) {
      if (std::ranges::count(prompt.tools_offered, call.at("name").as_string()) != 0) continue;
      remarks_.add("left out, as the prompt would not offer a tool that the answer calls",
                   item.line);
      return false;
    }
    if (!item.follows_results && !item.prose.empty())
      remarks_.add(
          "the model answers a request only with calls, or declines it, so the answer's prose is "
          "not trained",
          item.line);

    const std::vector<TokenId> answer =
        answer_tokens(engine_.model(), item, conversation->as_shown(Json(item.answers).dump()));
    Example alone{std::move(prompt.ids), prompt.prefix_length};
    if (continues && std::ranges::equal(prefix_of(set_.examples.back()), prefix_of(alone))) {
      Example& last = set_.examples.back();
      const std::vector<TokenId> input =
          chat::turn_prompt(engine_.model(), input_of(item), false).ids;
      if (last.tokens.size() + input.size() + answer.size() <= max_length_) {
        last.tokens.insert(last.tokens.end(), input.begin(), input.end());
        add_answer(last, answer);
        return true;
      }
    }
    if (alone.tokens.size() + answer.size() > max_length_) return leave_out_as_long(item);
    add_answer(set_.examples.emplace_back(std::move(alone)), answer);
    return true;
  }

  bool leave_out_as_long(const EvalCase& item) {
    remarks_.add(fmt::format("{}left out, for having more than {} tokens",
                             item.previous ? "a later turn is " : "", max_length_),
                 item.line);
    return false;
  }

  Engine& engine_;
  const EvalOptions& options_;
  std::size_t max_length_;
  ToolCache cache_;
  LineRemarks remarks_;
  Dataset set_;
};

std::vector<EvalCase> take_requests(std::vector<EvalCase>& cases,
                                    const std::set<std::string>& keys) {
  std::vector<EvalCase> kept;
  std::vector<EvalCase> taken;
  for (const Row row : rows_of(cases)) {
    std::vector<EvalCase>& to = keys.contains(request_key(row.front().query)) ? taken : kept;
    to.insert(to.end(), row.begin(), row.end());
  }
  cases = std::move(kept);
  return taken;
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

std::vector<EvalCase> hold_out(std::vector<EvalCase>& cases, double share, std::uint64_t seed) {
  const std::vector<Row> rows = rows_of(cases);
  std::map<std::string, std::size_t> lines_with;
  for (const Row row : rows) ++lines_with[request_key(row.front().query)];
  const std::vector<std::pair<std::string, std::size_t>> requests(lines_with.begin(),
                                                                  lines_with.end());
  const std::size_t wanted = std::max<std::size_t>(
      static_cast<std::size_t>(share * static_cast<double>(rows.size())), share > 0 ? 1 : 0);
  std::set<std::string> keys;
  std::size_t taken = 0;
  for (const std::size_t i : shuffled(requests.size(), seed, 0)) {
    if (taken >= wanted || keys.size() + 1 == requests.size()) break;
    keys.insert(requests[i].first);
    taken += requests[i].second;
  }
  return take_requests(cases, keys);
}

std::vector<EvalCase> take_shared(std::vector<EvalCase>& cases, std::span<const EvalCase> others) {
  std::set<std::string> keys;
  for (const Row row : rows_of(others)) keys.insert(request_key(row.front().query));
  return take_requests(cases, keys);
}

std::vector<EvalCase> with_rehearsed_replies(Engine& engine, std::span<const EvalCase> cases,
                                             const EvalOptions& options) {
  constexpr std::size_t kMostReplyTokens = 96;
  const std::vector<Row> rows = rows_of(cases);
  const auto needs_reply = [](Row row) {
    return row.back().is_trained && !row.back().answers.empty() && row.size() < EvalCase::kMaxTurns;
  };
  std::vector<EvalCase> sequels;
  for (const Row row : rows)
    if (needs_reply(row)) sequels.push_back(turn_after(row.back(), sequels.size()));

  EvalOptions briefly = options;
  briefly.decoding.max_new_tokens = kMostReplyTokens;
  std::vector<std::size_t> astray;
  std::map<std::string, std::size_t> times_said;
  answer_all(engine, sequels, briefly,
             [&](std::size_t i, Conversation& /*conversation*/, const Reply& reply) {
               if (!ends_request(reply)) return astray.push_back(i);
               ++times_said[sequels[i].prose = reply.prose];
               sequels[i].reasoning = reply.reasoning.value_or("");
             });
  // Where it went astray, it gets what it says after most results, such as "Done.". If there is no
  // such reply, the turn stays empty, and teaches it to call nothing.
  for (const auto& [prose, times] : times_said)
    if (2 * times > sequels.size() - astray.size())
      for (const std::size_t i : astray) sequels[i].prose = prose;

  std::vector<EvalCase> all;
  auto sequel = sequels.begin();
  for (const Row row : rows) {
    all.insert(all.end(), row.begin(), row.end());
    if (needs_reply(row)) all.push_back(std::move(*sequel++));
  }
  return all;
}

std::vector<EvalCase> answered_rightly(Engine& engine, std::vector<EvalCase> cases,
                                       const EvalOptions& options) {
  std::vector<std::optional<std::string>> reasonings(cases.size());
  answer_all(engine, cases, options,
             [&](std::size_t i, Conversation& /*conversation*/, const Reply& reply) {
               if (reply.succeeded() && same_calls(reply.calls, cases[i].answers))
                 reasonings[i] = reply.reasoning.value_or("");
             });
  std::vector<EvalCase> right;
  for (std::size_t i = 0; i < cases.size(); ++i)
    if (const std::optional<std::string>& reasoning = reasonings[i])
      right.emplace_back(std::move(cases[i])).reasoning = *reasoning;
  return right;
}

Dataset teach_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                      std::size_t max_length) {
  return ExampleWriter(engine, options, max_length).teach(cases);
}

Dataset record_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                       std::size_t most_tokens) {
  LineRemarks remarks;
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
        prompts[i] = conversation.preview(input_of(some[i]), options.decoding);
      replies[i] = std::move(reply);
    });

    for (std::size_t i = 0; i < some.size(); ++i) {
      if (replies[i].token_ids.empty()) {
        remarks.add("left out: " + replies[i].error, some[i].line);
        continue;
      }
      Example& example =
          set.examples.emplace_back(Example{prompts[i].ids, prompts[i].prefix_length});
      add_answer(example, replies[i].token_ids);
      ++set.lines;
      const auto prefix = prefix_of(example);
      tokens += example.tokens.size() -
                (prefixes.emplace(prefix.begin(), prefix.end()).second ? 0 : prefix.size());
    }
  }
  set.warnings = remarks.warnings();
  if (!cases.empty())
    set.warnings.push_back(
        fmt::format("{} requests are used and {} are not, as those fill the limit of {} tokens",
                    set.lines, cases.size(), most_tokens));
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
