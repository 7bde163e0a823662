#include <cmath>

#include "needle/eval/divergence.h"
#include "needle/eval/evaluation.h"
#include "support/catch.h"

namespace needle {
namespace {

TEST_CASE("calls are compared as upstream compares them") {
  struct Pair {
    const char* a;
    const char* b;
    bool same;
  };
  const Pair pairs[] = {
      {R"([{"a":1},{"b":2}])", R"([{"b":2},{"a":1}])", true},
      {R"([{"a":1,"b":2}])", R"([{"b":2,"a":1}])", true},
      {R"([{"a":[1.0,1e2,-0.0,0.50]}])", R"([{"a":[1,100,0,0.5]}])", true},
      {R"([{"a":{"b":["ÉTÉ Straße ΟΔΟΣ Да"]}}])", R"([{"a":{"b":["été STRASSE οδος дА"]}}])", true},
      {R"([{"a":"é"}])", R"([{"a":"e"}])", false},
      {R"([{"A":1}])", R"([{"a":1}])", false},
      {R"([{"a":[1,2]}])", R"([{"a":[2,1]}])", false},
      {R"([{"a":1}])", R"([{"a":"1"}])", false},
      {R"([{"a":1}])", R"([{"a":true}])", false},
      {R"([{"a":"E\u0301te\u0301"}])", R"([{"a":"\u00e9t\u00e9"}])", true},
      {R"([{"a":"\u1112\u1161\u11ab"}])", R"([{"a":"\ud55c"}])", true},
      {R"([{"a":null}])", R"([{}])", true},
      {R"([{"a":[{"b":1,"c":null}]}])", R"([{"a":[{"b":1}],"d":null}])", true},
      {R"([{"a":null}])", R"([{"a":0}])", false},
      {R"([{"a":[null]}])", R"([{"a":[]}])", false},
      {R"([{"a":9007199254740993}])", R"([{"a":9007199254740992}])", false},
      {R"([{"a":1},{"a":1}])", R"([{"a":1}])", false},
  };
  for (const Pair& pair : pairs) {
    CAPTURE(pair.a, pair.b);
    CHECK(same_calls(Json::parse(pair.a).as_array(), Json::parse(pair.b).as_array()) == pair.same);
  }
}

TEST_CASE("KL divergence is from the reference, and ignores a shift of the logits") {
  const float even[] = {1000, 1000};
  const float three_to_one[] = {std::log(3.0F), 0};
  const float certain[] = {0, -2000};
  CHECK(kl_divergence(even, even) == 0);
  CHECK(kl_divergence(even, three_to_one) == Approx(std::log(4.0 / 3) / 2));
  CHECK(kl_divergence(certain, even) == Approx(std::log(2.0)));
}

}  // namespace
}  // namespace needle
