// Sentence files, and the file from which `needle finetune --resume` goes on.
#include "fuzz/target.h"
#include "needle/data/lines.h"
#include "needle/eval/cases.h"
#include "needle/formats/text/unicode.h"
#include "needle/train/state.h"

namespace needle::fuzz {
namespace {

train::TrainingState small_state() {
  const std::vector<float> zeros(3);
  return {.fingerprint = "f",
          .parameters = zeros,
          .first_moment = zeros,
          .second_moment = zeros,
          .best = zeros};
}

void run_resume(const Blob& input) {
  train::TrainingState state = small_state();
  Bytes sealed(input.bytes.begin(), input.bytes.end());
  append_value(sealed, digest_of(input.bytes));
  state.restore(Blob::owning(std::move(sealed)));
  require(state.epochs.empty() || state.best_epoch() < state.epochs.size(),
          "the best epoch is one of them", "");
}

Seeds resume_seeds() {
  train::TrainingState state = small_state();
  state.step = 4;
  state.epochs = {{0.5, 0.25, 3}, {0.125}};
  const Bytes saved = state.save();
  return {std::string(text_of(saved).substr(0, saved.size() - sizeof(Digest)))};
}

void run_sentences(const Blob& input) {
  static const auto tools = std::make_shared<const ToolList>(read_tool_text(R"([
    {"name":"play","parameters":{"properties":{"a":{"type":"string"},"b":{"type":"boolean"},
      "n":{"type":"number","minimum":-2,"maximum":9},"t":{"type":"string","format":"date-time"},
      "l":{"type":"array","items":{"enum":["x","y"]}}}}}])"));
  const data::SentenceFile file(decode_text(input.bytes), tools->tools);
  EvalCases cases(tools, "");
  cases.read(
      data::draw_lines(file, {.count = 6, .holds_out_test = input.bytes.size() % 4 == 0}).training);
  require(LabelCheck(cases.all()).impossible.empty(), "every label is valid");
}

Seeds sentences_seeds() {
  return {
      "[play {\"b\":true}]\n<p> play {a} [at {t}]\n(play; {l}) {r:n}\nplay {n}\n[decline]\nhi {a}\n"
      "[values]\na = (x|y) z -> w | v\nr = 1..5\n[rules]\np = [please <p>|now]\n"};
}

}  // namespace

const Target kSentences{"sentences", run_sentences, sentences_seeds};
const Target kResume{"resume", run_resume, resume_seeds};

}  // namespace needle::fuzz
