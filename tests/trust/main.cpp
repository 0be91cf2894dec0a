#include <gmock/gmock.h>

#include "tests/trust/visitor.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): one fails the test.
  if (argc > 1 && argv[1] == gantry::testing::kVisit) return gantry::testing::visit({argv + 2, argv + argc});
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
