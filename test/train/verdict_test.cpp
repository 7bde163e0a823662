#include "needle/train/verdict.h"

#include "support/catch.h"

namespace needle::train {
namespace {

Score score_with(std::size_t correct, std::size_t lines) {
  Score score({}, {});
  score.correct = correct;
  score.lines = lines;
  return score;
}

TEST_CASE("a few held-out lines cannot beat a base that is good on the rest", "[serial]") {
  CHECK(least_to_beat(score_with(2, 2), score_with(18, 18)) == 3);
  CHECK(least_to_beat(score_with(1, 2), score_with(18, 18)) == 3);
  CHECK(least_to_beat(score_with(0, 2), score_with(0, 18)) == 1);
  CHECK(least_to_beat(score_with(70, 100), score_with(170, 200)) == 81);
  CHECK(least_to_beat(score_with(70, 100), score_with(0, 0)) == 71);
}

TEST_CASE("the floor stops wrong calls, and no right one", "[serial]") {
  const Json::Array calls{Json::parse(R"({"name":"f","arguments":{}})")};
  const std::vector<EvalCase> cases{{.answers = calls}, {}};
  const auto floor_for = [&](double right, double wrong) {
    const Review review{.calls = calls, .verdicts = {{}}};
    const Outcome outcomes[] = {
        {.calls = calls, .is_correct = true, .confidence = right, .review = review},
        {.calls = calls, .confidence = wrong, .review = review}};
    return choose_floor(cases, outcomes, Guard::on).value_or(0);
  };
  CHECK(floor_for(0.9, 0.05) == 0.1);
  CHECK(floor_for(0.9, 0.2) == 0.3);
  CHECK(floor_for(0.25, 0.2) == 0);
  CHECK(floor_for(0.99, 0.6) == 0);
}

}  // namespace
}  // namespace needle::train
