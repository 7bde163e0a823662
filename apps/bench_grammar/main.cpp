// Times the grammar, for scripts/bench_grammar.py. It reads one JSON object from standard input:
//   tokens       the bytes of each token, as arrays of numbers
//   cases        each with "tools", and the "ids" of an answer
//   catalogue    a tool list to compile
//   model_bytes  how much memory a decode step reads
#include <algorithm>
#include <chrono>
#include <numeric>

#include "needle/formats/error.h"
#include "needle/formats/io/file.h"
#include "needle/grammar/matcher.h"

namespace needle {
namespace {

using Times = std::vector<double>;  // in microseconds

template <typename Work>
double time_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

Json summary(Times times) {
  const double first = times.at(0);
  std::ranges::sort(times);
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  return Json::Object{{"count", times.size()},
                      {"first", first},
                      {"mean", total / static_cast<double>(times.size())},
                      {"median", times[times.size() / 2]},
                      {"p99", times[times.size() * 99 / 100]}};
}

template <typename Work>
Json repeat(const Work& work) {
  Times times(21);
  for (double& time : times) time = time_of(work);
  return summary(std::move(times));
}

// Leaves the processor's caches as a decode step would.
void read_through(const std::vector<char>& memory) {
  const volatile char* bytes = memory.data();
  for (std::size_t i = 0; i < memory.size(); i += 64) static_cast<void>(bytes[i]);
}

// The time to find the mask and accept the token, for each token of every `stride`th case.
Times time_tokens(const Json::Array& cases, const std::vector<std::string>& tokens,
                  std::size_t stride, std::size_t model_bytes) {
  const TokenTrie trie(tokens);
  const std::vector<char> model(model_bytes, 1);
  TokenMask mask;
  Times times;
  for (std::size_t i = 0; i < cases.size(); i += stride) {
    Matcher matcher(Grammar::for_tools(parse_tools(cases[i].at("tools"))));
    for (const Json& number : cases[i].at("ids").as_array()) {
      const auto id = static_cast<std::size_t>(number.as_integer());
      read_through(model);
      times.push_back(time_of([&] {
        matcher.fill_allowed(trie, mask);
        if (!matcher.accept(tokens.at(id)) || !mask.contains(id))
          fail("case {}: token {} is not allowed after {}", i, id, matcher.text());
      }));
    }
  }
  return times;
}

// Each token's least time in three passes, which leaves out the system's interruptions.
template <typename Pass>
Json best_of_three(const Pass& pass) {
  Times best = pass();
  for (int i = 0; i < 2; ++i) std::ranges::transform(best, pass(), best.begin(), std::ranges::min);
  return summary(std::move(best));
}

Json run(const Json& job) {
  std::vector<std::string> tokens;
  for (const Json& bytes : job.at("tokens").as_array()) {
    std::string& token = tokens.emplace_back();
    for (const Json& byte : bytes.as_array()) token += static_cast<char>(byte.as_integer());
  }
  const std::vector<Tool> catalogue = parse_tools(job.at("catalogue"));
  const Json::Array& cases = job.at("cases").as_array();
  const std::int64_t model_bytes = job.at("model_bytes").as_integer();
  return Json::Object{{"trie", repeat([&] { return TokenTrie(tokens); })},
                      {"compile", repeat([&] { return Grammar::for_tools(catalogue); })},
                      {"token", best_of_three([&] { return time_tokens(cases, tokens, 1, 0); })},
                      {"token_between_steps",
                       best_of_three([&] { return time_tokens(cases, tokens, 16, model_bytes); })}};
}

}  // namespace
}  // namespace needle

int main() {
  try {
    fmt::print("{}\n", needle::run(needle::Json::parse(needle::read_text_file("-"))).dump());
    return 0;
  } catch (const needle::Error& error) {
    fmt::print(stderr, "bench_grammar: {}\n", error.what());
    return 1;
  }
}
