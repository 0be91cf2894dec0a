// Runs a property for a fixed series of seeds. --gtest_random_seed=N starts the series at N.
#pragma once

#include <gtest/gtest.h>

#include "bench/soak/random.h"

namespace gantry::testing {

using soak::Random;

template <typename Property>
void for_each_seed(int count, Property property) {
  const int first = GTEST_FLAG_GET(random_seed);
  for (int seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("--gtest_random_seed=" + std::to_string(seed));
    Random random(seed);
    property(random);
  }
}

}  // namespace gantry::testing
