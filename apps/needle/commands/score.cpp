#include <cmath>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/chat/prompt.h"
#include "needle/formats/checkpoint/writers.h"
#include "needle/formats/io/file.h"
#include "needle/model/each_logits.h"
#include "needle/model/softmax.h"
#include "options/engine_options.h"
#include "options/text_arguments.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct ScoreOptions {
  ModelOptions model;
  std::optional<std::string> text;
  std::optional<std::string> ids;
  std::optional<std::string> logits;
  bool json = false;
  EngineFlags engine;
};

constexpr HeadKind kHeads[] = {HeadKind::confidence, HeadKind::embedding, HeadKind::router};
constexpr std::string_view kHeadKeys[] = {"confidence_logit", "embedding", "router_logits"};

// Of each token but the first. The model gives none for an id past its out_vocab.
using Logprobs = std::vector<std::optional<float>>;

Logprobs run_tokens(model::ForwardPass& pass, model::Sequence& sequence,
                    std::span<const TokenId> ids, const std::optional<std::string>& logits_path) {
  std::optional<AtomicFile> file;
  if (logits_path)
    file.emplace(*logits_path)
        .write(npy_header({ids.size(), pass.model().geometry().logit_count()}));
  Logprobs logprobs;
  model::each_logits(pass, sequence, ids, 0, [&](std::size_t i, std::span<const float> logits) {
    const model::Softmax softmax(pass.model().kernels(), logits);
    softmax.expect_finite();
    if (file) file->write(bytes_of(logits));
    if (i + 1 < ids.size())
      logprobs.push_back(ids[i + 1] < logits.size()
                             ? std::optional(softmax.log_of(logits[ids[i + 1]]))
                             : std::nullopt);
  });
  if (file) file->commit();
  return logprobs;
}

std::optional<double> perplexity_of(const Logprobs& logprobs) {
  double sum = 0;
  for (const std::optional<float>& logprob : logprobs) {
    if (!logprob) {
      spdlog::warn(
          "there is no perplexity, as an id is past those that the model gives logits for");
      return std::nullopt;
    }
    sum -= *logprob;
  }
  if (logprobs.empty()) return std::nullopt;
  return std::exp(sum / static_cast<double>(logprobs.size()));
}

std::string logprob_text(std::optional<float> logprob) {
  return logprob ? fmt::format("{:.4f}", *logprob) : "none";
}

void print_table(const Archive& archive, std::span<const TokenId> ids, const Logprobs& logprobs,
                 const Json& report) {
  std::optional<Tokenizer> tokenizer;
  if (archive.tokenizer()) tokenizer.emplace(tokenizer_of(archive));
  std::string text = "     id    logprob  text\n";
  for (std::size_t i = 1; i < ids.size(); ++i)
    text += fmt::format("{:7} {:>10}  {}\n", ids[i], logprob_text(logprobs[i - 1]),
                        tokenizer ? Json(tokenizer->bytes(ids[i])).dump() : "");
  for (const Json::Member& member : report.as_object())
    if (member.key != "logprobs") text += fmt::format("{}: {}\n", member.key, member.value.dump());
  print(text);
}

Exit score(const ScoreOptions& options) {
  if (!options.text && !options.ids) throw UsageError("nothing to score; give --text or --ids");
  expect_one_use_of_stdin(options.model, {options.text, options.ids});
  const EngineOptions engine = options.engine.options();
  const std::string input = text_argument(options.text ? *options.text : *options.ids);
  const std::vector<std::size_t> numbers = parse_numbers("--ids", options.ids ? input : "");
  if (options.ids ? numbers.empty() : input.empty())
    throw UsageError("the input is empty; expected something to score");

  const std::string name = model_name(options.model, false);
  if (options.logits == "-")
    throw UsageError("--logits: found '-'; expected a file, as standard output has the scores");
  const OpenedModel opened =
      open_model(name, options.model.checkpoint,
                 options.text ? TokenizerNeed::required : TokenizerNeed::optional);
  if (options.logits)
    expect_not_input("--logits", *options.logits, {name, options.model.checkpoint},
                     {opened.tokenizer_name});
  const Geometry& g = opened.archive.geometry();
  const std::vector<TokenId> ids =
      options.ids
          ? as_token_ids("--ids", numbers, g.vocab)
          : chat::plain_prompt(within(opened.name, [&] { return tokenizer_of(opened.archive); }),
                               g.max_seq_len, input, true)
                .ids;
  if (ids.size() > g.max_seq_len)
    fail("there are {} tokens, and the model has {} positions", ids.size(), g.max_seq_len);

  const Model model = within(opened.name, [&] { return Model(opened.archive, engine.arithmetic); });
  model::ForwardPass pass(model, engine.pass);
  model::Sequence sequence(model, engine.window(g), kHeads);
  const Logprobs logprobs = run_tokens(pass, sequence, ids, options.logits);
  pass.hide_pads_from_heads(sequence);

  Json report = Json::Object{{"logprobs", logprobs}, {"perplexity", perplexity_of(logprobs)}};
  for (std::size_t i = 0; i < std::size(kHeads); ++i) {
    const model::HeadPools* head = sequence.head(kHeads[i]);
    if (head == nullptr) continue;
    const std::vector<float> output = head->output();
    report.set(kHeadKeys[i],
               kHeads[i] == HeadKind::confidence ? Json(output.front()) : Json(output));
  }
  opened.archive.expect_unchanged();
  if (options.json)
    print_line(report.dump());
  else
    print_table(opened.archive, ids, logprobs, report);
  return Exit::done;
}

}  // namespace

void add_score(Command& needle) {
  Command command =
      needle.subcommand("score", "Run given tokens, and print their log-probabilities",
                        "needle score --model demo --text \"turn on the light\"\n"
                        "needle score --model demo --ids 2,5,7 --exact --logits logits.npy --json");
  ScoreOptions& options = command.runs(score);
  const Option text = command
                          .option("--text", options.text,
                                  "Text, which follows BOS. Markers in it are read as markers")
                          .value_name("TEXT");
  command.option("--ids", options.ids, "Token ids, to which no BOS is added")
      .value_name("2,5,7")
      .excludes(text);
  command.option("--logits", options.logits, "Write float32 [tokens, vocab] here, as .npy")
      .value_name("FILE");
  command.flag("--json", options.json, "Print JSON");
  add_model_options(command, options.model);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
