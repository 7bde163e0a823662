#include <algorithm>
#include <chrono>
#include <random>

#include "command.h"
#include "needle/api/envelope.h"
#include "needle/model/forward.h"
#include "needle/model/softmax.h"
#include "options/engine_options.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct BenchOptions {
  ModelOptions model;
  std::size_t prompt_tokens = 400;
  std::size_t new_tokens = 64;
  std::size_t batch = 1;
  std::size_t repeats = 3;
  bool json = false;
  EngineFlags engine;
};

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Tokens are random, so that a model stuck on one token cannot keep its n-grams in the CPU's cache.
class Bench {
 public:
  Bench(const Model& model, const EngineOptions& engine, const BenchOptions& options)
      : model_(model),
        options_(options),
        window_(engine.window(model.geometry(), options.prompt_tokens)),
        pass_(model, engine.pass) {}

  std::size_t threads() const { return pass_.threads(); }

  // Each returns tokens a second.
  double prefill() {
    const std::vector<TokenId> tokens = random_tokens(options_.prompt_tokens);
    prompt_.reset();
    const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    prompt_ = std::make_shared<model::Sequence>(model_, window_);
    const std::size_t last = pass_.run(*prompt_, tokens);
    normalize_logits({&last, 1});
    return static_cast<double>(tokens.size()) / seconds_since(start);
  }

  double decode() {
    const std::vector<TokenId> tokens = random_tokens(options_.batch * options_.new_tokens);
    const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    // A lone sequence goes on from the prompt, and those of a batch borrow it.
    std::vector<std::shared_ptr<model::Sequence>> sequences(options_.batch, prompt_);
    for (std::shared_ptr<model::Sequence>& sequence : sequences) {
      if (options_.batch > 1) {
        sequence = std::make_shared<model::Sequence>(model_, window_);
        sequence->start_from(prompt_);
      }
      sequence->reserve(options_.prompt_tokens + options_.new_tokens);
    }
    std::vector<model::ForwardPass::Segment> segments;
    std::vector<std::size_t> rows;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      rows.push_back(segments.size());
      segments.push_back({sequences[i % options_.batch].get(), {&tokens[i], 1}});
      if (segments.size() < pass_.chunk() && (i + 1) % options_.batch != 0) continue;
      pass_.run(segments);
      normalize_logits(rows);
      segments.clear();
      rows.clear();
    }
    return static_cast<double>(tokens.size()) / seconds_since(start);
  }

 private:
  std::vector<TokenId> random_tokens(std::size_t count) {
    std::vector<TokenId> tokens(count);
    for (TokenId& token : tokens) token = static_cast<TokenId>(random_() % model_.geometry().vocab);
    return tokens;
  }

  void normalize_logits(std::span<const std::size_t> rows) {
    const std::span<const float> logits = pass_.logits(rows);
    const std::size_t width = model_.geometry().logit_count();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const model::Softmax softmax(model_.kernels(), logits.subspan(i * width, width));
      if (!softmax.is_finite()) model_.expect_unchanged();  // the likelier cause
      softmax.expect_finite();
    }
  }

  const Model& model_;
  const BenchOptions& options_;
  model::Window window_;
  model::ForwardPass pass_;
  std::mt19937 random_;
  std::shared_ptr<model::Sequence> prompt_;
};

Exit bench(const BenchOptions& options) {
  const EngineOptions engine = options.engine.options();
  const std::string name = model_name(options.model, false);
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  const OpenedModel opened = open_model(name, options.model.checkpoint, TokenizerNeed::optional);
  const Model model = within(opened.name, [&] { return Model(opened.archive, engine.arithmetic); });
  Bench runs(model, engine, options);
  const double load_ms = 1000 * seconds_since(start);

  const std::size_t length = options.prompt_tokens + options.new_tokens;
  if (length > model.geometry().max_seq_len)
    fail("--prompt-tokens and --new-tokens come to {}, and {} has {} positions", length,
         opened.name, model.geometry().max_seq_len);
  std::vector<double> prefill;
  std::vector<double> decode;
  for (std::size_t i = 0; i < options.repeats; ++i) {
    prefill.push_back(runs.prefill());
    decode.push_back(runs.decode());
    opened.archive.expect_unchanged();
  }

  const char* kernels = model.kernels().name;
  if (options.json)
    print_line(Json(Json::Object{{"load_ms", api::rounded(load_ms, 3)},
                                 {"prefill_tps", api::rounded(median(prefill), 1)},
                                 {"decode_tps", api::rounded(median(decode), 1)},
                                 {"peak_ram_mb", api::rounded(api::peak_ram_mb(), 1)},
                                 {"kernels", kernels},
                                 {"threads", runs.threads()},
                                 {"exact", model.arithmetic().exact},
                                 {"batch", options.batch}})
                   .dump());
  else
    print(
        fmt::format("kernels      {}{}\nthreads      {}\nload         {:.2f} ms\nprefill      "
                    "{:.0f} tokens/s\ndecode       {:.0f} tokens/s\npeak memory  {:.1f} MiB\n",
                    kernels, model.arithmetic().exact ? ", exact" : "", runs.threads(), load_ms,
                    median(prefill), median(decode), api::peak_ram_mb()));
  return Exit::done;
}

}  // namespace

void add_bench(Command& needle) {
  constexpr std::size_t kMostBatch = 256;
  constexpr std::size_t kMostRepeats = 10'000;
  Command command = needle.subcommand("bench", "Measure a model's speed and memory",
                                      "needle bench --model demo --threads 1");
  BenchOptions& options = command.runs(bench);
  command
      .option("--prompt-tokens", options.prompt_tokens,
              "The prompt's length; all of it stays visible")
      .range(1, Geometry::kMaxSeqLen);
  command
      .option("--new-tokens", options.new_tokens, "The steps to decode, each with all its logits")
      .range(1, Geometry::kMaxSeqLen);
  command.option("--batch", options.batch, "Decode so many sequences together, after one prompt")
      .range(1, kMostBatch);
  command.option("--repeats", options.repeats, "Report the median of so many runs")
      .range(1, kMostRepeats);
  command.flag("--json", options.json, "Print JSON");
  add_model_options(command, options.model);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
