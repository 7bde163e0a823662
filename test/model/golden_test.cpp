// The forward pass against the reference's logits and head outputs, in test/data/cases.
#include <cmath>
#include <cstring>
#include <sstream>

#include "needle/formats/io/file.h"
#include "needle/formats/json.h"
#include "needle/kernels/dispatch.h"
#include "needle/model/each_logits.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

constexpr HeadKind kAllHeads[] = {HeadKind::embedding, HeadKind::confidence, HeadKind::router};

struct Case {
  explicit Case(const fs::path& file)
      : archive(Archive::open(file)),
        facts(Json::parse(read_text_file(fs::path(file).replace_extension(".json")))) {
    for (const Json& id : facts.at("ids").as_array())
      ids.push_back(static_cast<TokenId>(id.as_integer()));
  }

  Archive archive;
  Json facts;
  std::vector<TokenId> ids;
};

std::vector<fs::path> case_files() {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(test::project_path("test/data/cases")))
    if (entry.path().extension() == ".cact") files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

model::Window window_of(const Json& score) {
  model::Window window{static_cast<std::size_t>(score.at("kv-window").as_integer())};
  std::istringstream ranges(score.at("sink").as_string());
  for (std::string range; std::getline(ranges, range, ',');)
    window.sinks.push_back({std::stoul(range), std::stoul(range.substr(range.find('-') + 1)) + 1});
  return window;
}

std::vector<float> reference_logits(const Json& score, std::size_t count) {
  const Blob file =
      map_file(test::project_path("test/data/cases") / score.at("logits").as_string());
  std::vector<float> values(count);
  REQUIRE(file.bytes.size() - count * sizeof(float) == 128);  // the .npy header
  std::memcpy(values.data(), file.bytes.data() + 128, count * sizeof(float));
  return values;
}

std::vector<float> all_logits(model::ForwardPass& pass, model::Sequence& sequence,
                              std::span<const TokenId> ids) {
  std::vector<float> logits;
  model::each_logits(pass, sequence, ids, 0,
                     [&](std::size_t /*index*/, std::span<const float> row) {
                       logits.insert(logits.end(), row.begin(), row.end());
                     });
  return logits;
}

// In units of the expected values' standard deviation.
struct Errors {
  Errors(std::span<const float> got, std::span<const float> expected) {
    double sum = 0;
    double squares = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double error = got[i] - expected[i];
      sum += expected[i];
      squares += double{expected[i]} * expected[i];
      rms += error * error;
      worst = std::isnan(error) ? INFINITY : std::max(worst, std::abs(error));
    }
    const auto count = static_cast<double>(got.size());
    const double deviation = std::sqrt(squares / count - sum * sum / count / count);
    rms = std::sqrt(rms / count) / deviation;
    worst /= deviation;
  }

  double rms = 0;
  double worst = 0;
};

TEST_CASE("logits match the reference at every window and sink", "[serial]") {
  const fs::path file = GENERATE(from_range(case_files()));
  const Case golden(file);
  for (const kernels::KernelSet* set : kernels::usable_kernels()) {
    for (const bool exact : {true, false}) {
      const Model model(golden.archive, {set, exact});
      for (const Json& score : golden.facts.at("scores").as_array()) {
        for (const std::size_t chunk : {std::size_t{1}, golden.ids.size()}) {
          CAPTURE(file.filename(), set->name, exact, score.dump(), chunk);
          model::ForwardPass pass(model, {1, chunk});
          model::Sequence sequence(model, window_of(score));
          const std::vector<float> logits = all_logits(pass, sequence, golden.ids);
          const Errors errors(logits, reference_logits(score, logits.size()));
          if (exact)
            CHECK(errors.worst <= 0.0001);
          else
            CHECK(errors.rms <= 0.025);
        }
      }
    }
  }
}

TEST_CASE("head outputs match the reference", "[serial]") {
  const fs::path file = GENERATE(from_range(case_files()));
  const Case golden(file);
  constexpr const char* kKeys[] = {"embedding", "confidence_logit", "router_logits"};
  for (const kernels::KernelSet* set : kernels::usable_kernels()) {
    for (const bool exact : {true, false}) {
      const Model model(golden.archive, {set, exact});
      model::Sequence sequence(model, {}, kAllHeads);
      model::ForwardPass(model).run(sequence, golden.ids);
      for (std::size_t i = 0; i < std::size(kKeys); ++i) {
        CAPTURE(file.filename(), set->name, exact, kKeys[i]);
        const Json* expected = golden.facts.at("heads").find(kKeys[i]);
        REQUIRE((sequence.head(kAllHeads[i]) != nullptr) == (expected != nullptr));
        if (expected == nullptr) continue;
        const Json::Array values =
            expected->is_array() ? expected->as_array() : Json::Array{*expected};
        const std::vector<float> output = sequence.head(kAllHeads[i])->output();
        REQUIRE(output.size() == values.size());
        for (std::size_t k = 0; k < output.size(); ++k)
          CHECK(std::abs(output[k] - values[k].as_double()) <= (exact ? 0.0001 : 0.05));
      }
    }
  }
}

TEST_CASE("the tuned path gives the same bits however the work is arranged") {
  const fs::path file = GENERATE(from_range(case_files()));
  const Case golden(file);
  const std::span<const TokenId> ids = golden.ids;
  constexpr std::size_t kPrefix = 11;
  const model::Window window{7, {{0, kPrefix}}};
  const auto heads_of = [](const model::Sequence& sequence) {
    std::vector<std::vector<float>> outputs;
    for (const HeadKind kind : kAllHeads)
      if (const model::HeadPools* head = sequence.head(kind)) outputs.push_back(head->output());
    return outputs;
  };

  for (const kernels::KernelSet* set : kernels::usable_kernels()) {
    CAPTURE(file.filename(), set->name);
    const Model model(golden.archive, {set});
    const std::size_t width = model.geometry().logit_count();
    model::ForwardPass single(model, {1, 1});
    model::Sequence plain(model, window, kAllHeads);
    const std::vector<float> expected = all_logits(single, plain, ids);

    for (const PassOptions options : {PassOptions{1, 200}, {2, 1}, {2, 13}, {3, 35}, {5, 2}}) {
      CAPTURE(options.threads, options.chunk);
      model::ForwardPass pass(model, options);
      model::Sequence sequence(model, window, kAllHeads);
      CHECK((all_logits(pass, sequence, ids) == expected));
      CHECK(heads_of(sequence) == heads_of(plain));
    }

    // Two sequences in one pass, out of step: one from a borrowed prefix, one from a saved one.
    const auto prefix = std::make_shared<model::Sequence>(model, window, kAllHeads);
    single.run(*prefix, ids.first(kPrefix));
    Bytes saved;
    for (const ByteSpan piece : prefix->saved_state()) append_bytes(saved, piece);
    model::Sequence ahead(model, window, kAllHeads);
    model::Sequence behind(model, window, kAllHeads);
    single.run(ahead, ids.last(5));  // leaves pages and histories to be replaced
    ahead.start_from(prefix);
    REQUIRE(behind.restore(ids.first(kPrefix), Blob::owning(saved)));
    single.run(ahead, ids.subspan(kPrefix, 3));

    model::ForwardPass pass(model, {2, 2});
    while (ahead.length() < ids.size()) {
      const std::size_t positions[] = {ahead.length(), behind.length()};
      const model::ForwardPass::Segment segments[] = {{&ahead, ids.subspan(positions[0], 1)},
                                                      {&behind, ids.subspan(positions[1], 1)}};
      pass.run(segments);
      for (std::size_t row = 0; row < 2; ++row)
        REQUIRE(std::ranges::equal(pass.logits({&row, 1}),
                                   std::span(expected).subspan(positions[row] * width, width)));
    }
    CHECK(heads_of(ahead) == heads_of(plain));
  }
}

TEST_CASE("a sequence counts the pages that it owns or restored, and not those of a prefix") {
  const Case golden(case_files().front());
  const Model model(golden.archive);
  const std::vector<TokenId> ids(3 * kernels::kPageSlots, 5);
  const std::size_t pages = 3 * model.page_bytes();
  const auto prefix = std::make_shared<model::Sequence>(model, model::Window{}, kAllHeads);
  const std::size_t empty = prefix->bytes();
  model::ForwardPass(model).run(*prefix, ids);
  CHECK(prefix->bytes() >= empty + pages);
  CHECK(prefix->bytes() < empty + pages + model.page_bytes());

  Bytes saved;
  for (const ByteSpan piece : prefix->saved_state()) append_bytes(saved, piece);
  model::Sequence sequence(model, {}, kAllHeads);
  REQUIRE(sequence.restore(ids, Blob::owning(saved)));
  CHECK(sequence.bytes() >= empty + saved.size());
  sequence.start_from(prefix);
  CHECK(sequence.bytes() < empty + model.page_bytes());
}

}  // namespace
}  // namespace needle
