#include "client/examples/checker.h"

#include <algorithm>
#include <cmath>

#include "tests/support/status_matchers.h"

namespace gantry::example {
namespace {

class CheckerTest : public testing::Test {
 protected:
  CheckerTest() { checker_.deal({&position_, 1}, {&evaluation_, 1}); }

  void evaluate(const Position& position) {
    const Reference::Outputs outputs = Reference(weights_).evaluate(position);
    std::copy_n(outputs.begin(), kColumns, evaluation_.policy.begin());
    evaluation_.value = static_cast<float>(outputs.back());
  }
  Result<double> judge() const { return checker_.judge({&position_, 1}, {&evaluation_, 1}); }

  Weights weights_ = Weights::seeded(1);
  Checker checker_{weights_, 1, 1};
  Position position_;
  Evaluation evaluation_{};
};

TEST_F(CheckerTest, AnOutputThatWasNeverWrittenFails) {
  EXPECT_THAT(judge(), FailsWith(Code::kDataLoss, "nan"));
  evaluate(position_);
  EXPECT_LT(must(judge()), 1e-6);
  evaluation_.value = NAN;
  EXPECT_THAT(judge(), FailsWith(Code::kDataLoss, "nan"));
}

TEST_F(CheckerTest, OneWrongStoneIsBeyondTheTolerance) {
  for (const int cell : {0, 17, kCells - 1}) {
    Position other = position_;
    other.cells[cell] = other.cells[cell] == Cell::kMine ? Cell::kTheirs : Cell::kMine;
    evaluate(other);
    EXPECT_THAT(judge(), FailsWith(Code::kDataLoss, "differs from the float64 reference"));
  }
}

}  // namespace
}  // namespace gantry::example
